"""Fit the parameters `p` to the teacher's points."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ddfa_rt import geometry
from ddfa_rt.architecture import IDENTITY, PARAMETER_COUNT, SHAPE
from ddfa_rt.arrays import Float32Array, FloatArray
from ddfa_rt.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.training.correspondence import Correspondence, at_rest, correspond, teacher_mirror
from ddfa_rt.training.quadratic import minimise_in_unit_box
from ddfa_rt.training.workspace import Workspace

# The teacher's errors are shared between neighbouring points, so these are wider than any one point's error.
SKIN_DEVIATION_MM, CONTOUR_DEVIATION_MM, DEPTH_DEVIATION_MM = 1.9, 0.7, 6.0
HIDDEN_WEIGHT = 0.5
EXPRESSION_DEVIATION, EXPRESSION_COST = 0.4, 10.0
UNSEEN = ("tongueOut", "jawForward", "cheekPuff", "mouthClose")  # The teacher's points do not show these.
VARIANTS = 4
RIGID = 7  # Turn, scale, and shift in three axes.
FREE = RIGID + IDENTITY.stop - IDENTITY.start


class Fit(NamedTuple):
    parameters: Float32Array  # (257,)
    residual: FloatArray  # (P, 3) mm, in the camera's axes
    variants: FloatArray  # (VARIANTS, 199): changes of identity that the photo cannot rule out, mostly in depth


@dataclass(frozen=True)
class Fitter:
    match: Correspondence
    offsets: FloatArray  # (P, 3) mm in the head: what no identity explains of the teacher's mean face
    depth_bias: FloatArray  # (P,) mm: the teacher's own idea of depth, which must not bend ours
    usual_identity: FloatArray  # (199,) the centre of the prior
    expression_cost: float = EXPRESSION_COST

    def fit(self, label: Float32Array) -> Fit:
        """Gauss-Newton on (478, 3) teacher points, with the expression held within 0..1."""
        target, mean = label[self.match.numbers].astype(float), self.match.points.mean + self.offsets
        basis = self.match.points.basis.reshape(-1, len(mean), 3).T.reshape(3, -1)  # (3, P * 251)
        matrix, shift = geometry.similarity(mean + self.depth_bias[:, None] * [0, 0, 1], target)
        scale = np.linalg.norm(matrix[0])
        turn, shape = Rotation.from_matrix(matrix / scale), np.zeros(SHAPE.stop - SHAPE.start)
        prior = np.concatenate([np.zeros(RIGID), np.ones(FREE - RIGID), np.full(len(BLENDSHAPES), EXPRESSION_DEVIATION**-2)])
        cost = np.array([1e6 if name in UNSEEN else self.expression_cost for name in BLENDSHAPES])

        def posed() -> tuple[FloatArray, FloatArray]:
            points = turn.apply(mean + (shape.astype(np.float32) @ self.match.points.basis).reshape(-1, 3))
            return points, (target - shift) / scale - points - self.depth_bias[:, None] * [0, 0, 1]

        for _ in range(2):
            points, residual = posed()
            weights = self._weights(turn).T.ravel().astype(np.float32)
            rigid = [*np.cross(np.eye(3)[:, None], points), points, *np.broadcast_to(np.eye(3)[:, None], (3, *points.shape))]
            shaped = (turn.as_matrix().astype(np.float32) @ basis).reshape(-1, len(shape))
            jacobian = np.concatenate([np.transpose(rigid).reshape(-1, RIGID), shaped], 1, dtype=np.float32)
            jacobian *= weights[:, None]
            # The unknowns are the change of pose and the whole shape, so that priors and bounds apply as they are.
            wanted = weights * residual.T.ravel() + jacobian[:, RIGID:] @ shape.astype(np.float32)
            curvature, pull = jacobian.T @ jacobian + np.diag(prior), jacobian.T @ wanted.astype(np.float32)
            pull[RIGID:FREE] += self.usual_identity
            factor = scipy.linalg.cho_factor(curvature[:FREE, :FREE], check_finite=False)
            link = scipy.linalg.cho_solve(factor, curvature[:FREE, FREE:], check_finite=False)
            reduced = curvature[FREE:, FREE:] - curvature[FREE:, :FREE] @ link
            expression = minimise_in_unit_box(reduced, pull[FREE:] - link.T @ pull[:FREE] - cost, 100)
            free = scipy.linalg.cho_solve(factor, pull[:FREE], check_finite=False) - link @ expression
            turn, shift, scale = Rotation.from_rotvec(free[:3]) * turn, shift + scale * free[4:RIGID], scale * np.exp(free[3])
            shape = np.concatenate([free[RIGID:], expression])

        parameters = np.concatenate([turn.as_quat(canonical=True, scalar_first=True) * np.sqrt(scale), shift[0, :2], shape])
        return Fit(parameters.astype(np.float32), posed()[1], _variants(jacobian[: 2 * len(mean), RIGID:FREE], label))

    def calibrated(self, labels: Float32Array) -> "Fitter":
        """A fitter that has taken up the mean identity and the mean residuals of these labels."""
        fits = [self.fit(label) for label in labels]
        residuals = np.stack([fit.residual for fit in fits])
        parameters = np.stack([fit.parameters for fit in fits])
        return replace(
            self,
            offsets=self.offsets + (residuals * [1, 1, 0] @ geometry.rotation(parameters)).mean(0),
            depth_bias=self.depth_bias + residuals[..., 2].mean(0),
            usual_identity=parameters[:, IDENTITY].mean(0) / 2,
        )

    def _weights(self, turn: Rotation) -> FloatArray:
        flat = 1 / np.where(self.match.on_contour, CONTOUR_DEVIATION_MM, SKIN_DEVIATION_MM)
        flat *= np.where((turn.apply(self.match.normals)[:, 2] < 0.1) | (self.match.on_contour > 0), 1, HIDDEN_WEIGHT)
        return np.stack([flat, flat, np.full_like(flat, 1 / DEPTH_DEVIATION_MM)], 1)


def _variants(jacobian: Float32Array, label: Float32Array) -> FloatArray:
    """Draws from the identity's posterior given x and y alone, held tight so that the texture still fits."""
    lower = np.linalg.cholesky(4 * (jacobian.T @ jacobian) + np.eye(jacobian.shape[1]))
    noise = np.random.default_rng(label.view(np.uint32)[0]).standard_normal((len(lower), VARIANTS))
    return np.asarray(scipy.linalg.solve_triangular(lower.T, noise, check_finite=False).T)


def make_fitter(model: FaceModel, labels: Float32Array, mirror: np.ndarray) -> Fitter:
    """Calibrated on resting faces with the expression held at 0, so that a resting face gets none."""
    resting = at_rest(labels, model)
    match = correspond(model, resting, mirror)
    count = len(match.numbers)
    fitter = Fitter(match, np.zeros((count, 3)), np.zeros(count), np.zeros(FREE - RIGID), expression_cost=1e6)
    some = resting[:: max(len(resting) // 150, 1)]
    reflected = some[:, mirror] * np.float32([-1, 1, 1])
    for _ in range(3):
        fitter = fitter.calibrated(np.concatenate([some, reflected]))
    return replace(fitter, expression_cost=EXPRESSION_COST)


def fit_photos(workspace: Workspace, model: FaceModel, workers: int) -> None:
    """Write `fits.npz`. A photo without a label has NaN parameters; `doubt_mm` says how far to trust the others."""
    teacher = workspace.load("teacher.npz", "label")
    views = teacher["points"]
    mirror = teacher_mirror(views)
    views[:, 1] = views[:, 1, mirror]
    found = np.isfinite(views).all((1, 2, 3))
    labels = views[found].mean(1)
    with threadpool_limits(1):
        fitter = make_fitter(model, labels, mirror)
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), threadpool_limits, (1,)) as pool:
        fits = list(tqdm(pool.map(fitter.fit, labels, chunksize=250), "fit", len(labels), unit="photo", disable=None))

    parameters = np.full((len(views), PARAMETER_COUNT), np.nan, np.float32)
    parameters[found] = [fit.parameters for fit in fits]
    variants = np.zeros((len(views), VARIANTS, IDENTITY.stop - IDENTITY.start), np.float16)
    variants[found] = [fit.variants for fit in fits]
    doubt = np.linalg.norm((views[:, 0] - views[:, 1])[..., :2], axis=-1).mean(1) / geometry.pixels_per_mm(parameters)
    workspace.save("fits.npz", names=teacher["names"], parameters=parameters, variants=variants, doubt_mm=doubt)
