"""Fit the parameters `p` to the teacher's points."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.spatial.transform import Rotation

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES, BLINKS, FaceModel, Points
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY, SHAPE
from ddfa_rt.training.labels.correspondence import TEACHER_IRISES, Correspondence
from ddfa_rt.training.labels.quadratic import minimise_in_unit_box
from ddfa_rt.training.labels.settings import FORBIDDEN, FitSettings
from ddfa_rt.training.shape.surface import Binding

# No face does both of a pair at once, though a fit could use the two to draw a shape.
OPPOSITES = [
    (BLENDSHAPES.index(first + side), BLENDSHAPES.index(second + side))
    for first, second in (
        ("eyeLookUp", "eyeLookDown"),
        ("eyeLookIn", "eyeLookOut"),
        ("eyeBlink", "eyeWide"),
        ("eyeSquint", "eyeWide"),
        ("mouthSmile", "mouthFrown"),
        ("browDown", "browOuterUp"),
    )
    for side in ("Left", "Right")
]
# Eyes turn together, so what differs between them is the teacher's noise.
YOKED = [
    (BLENDSHAPES.index(f"eyeLook{left}Left"), BLENDSHAPES.index(f"eyeLook{right}Right"))
    for left, right in (("In", "Out"), ("Out", "In"), ("Up", "Up"), ("Down", "Down"))
]
_CALIBRATION = ("offsets", "depth_bias", "usual_identity", "costs")
RIGID = 7  # Turn, scale, and shift in three axes.
FREE = RIGID + IDENTITY.stop - IDENTITY.start


class Fit(NamedTuple):
    parameters: Float32Array  # (257,)
    residual: FloatArray  # (P, 3) mm, in the camera's axes


@dataclass(frozen=True)
class Fitter:
    model: FaceModel
    match: Correspondence
    offsets: FloatArray  # (P, 3) mm in the head: what no identity explains of the teacher's mean face
    depth_bias: FloatArray  # (P,) mm: the teacher's own idea of depth, which must not bend ours
    usual_identity: FloatArray  # (199,) the centre of the prior
    costs: FloatArray  # (52,)
    settings: FitSettings = field(default_factory=FitSettings)

    @cached_property
    def _points(self) -> Points:
        return self.model.surface_points(self.match.vertices, self.match.weights)

    @cached_property
    def _normals(self) -> FloatArray:
        normals = geometry.vertex_normals(self.model.mean, self.model.head_triangles)
        return Binding(self.match.vertices, self.match.weights).on(normals)

    def arrays(self) -> dict[str, Any]:
        return self.match._asdict() | {name: getattr(self, name) for name in _CALIBRATION}

    @classmethod
    def from_arrays(cls, model: FaceModel, arrays: dict[str, Any]) -> "Fitter":
        return cls(
            model,
            Correspondence(*(arrays[name] for name in Correspondence._fields)),
            *(arrays[name] for name in _CALIBRATION),
        )

    def fit(self, label: Float32Array) -> Fit:
        """For (478, 3) teacher points.

        The teacher leaves as wide a gap in many a shut eye as in a narrow open one. What tells them apart is where the
        gap lies: shut lids meet low, which a first fit reads as looking down.
        """
        upper, lower = label[self.match.lids.swapaxes(0, 1)]
        gaps = np.linalg.norm(lower - upper, axis=-1)[:, upper.shape[1] // 2]
        openings = gaps / np.linalg.norm(upper[:, 0] - upper[:, -1], axis=-1)
        closed = np.clip((self.settings.open_eye - openings) / (self.settings.open_eye - self.settings.shut_eye), 0, 1)
        first = Fit(*self._solve(label, openings, closed))
        if not closed.any():
            return first
        looks = dict(zip(BLENDSHAPES, first.parameters[EXPRESSION], strict=True))
        down = np.mean([looks[f"eyeLookDown{side}"] - looks[f"eyeLookUp{side}"] for side in ("Left", "Right")])
        blinks = np.clip(closed + self.settings.blink_per_look_down * down - 1, 0, 1) * np.minimum(
            closed / self.settings.barely_closed, 1
        )
        return Fit(*self._solve(label, openings, blinks))

    def _solve(self, label: Float32Array, openings: FloatArray, blinks: FloatArray) -> tuple[Float32Array, FloatArray]:
        """Gauss-Newton with each eye's blink given, and the rest of the expression held within 0..1."""
        label = self._with_lids_shut(label, openings, blinks)
        target, mean = label[self.match.numbers].astype(float), self._points.mean + self.offsets
        basis = self._points.basis.reshape(-1, len(mean), 3).T.reshape(3, -1)  # (3, P * 251)
        matrix, shift = geometry.similarity(mean + self.depth_bias[:, None] * [0, 0, 1], target)
        scale = np.linalg.norm(matrix[0])
        turn, shape = Rotation.from_matrix(matrix / scale), np.zeros(SHAPE.stop - SHAPE.start)
        prior = np.concatenate(
            [np.zeros(RIGID), np.ones(FREE - RIGID), np.full(len(BLENDSHAPES), self.settings.expression_deviation**-2)]
        )
        # Left to the fit, narrow eyes of identity would explain half of every blink.
        prior[FREE:][BLINKS] = FORBIDDEN
        cost = self.costs.copy()
        cost[BLINKS] = -FORBIDDEN * blinks

        def posed() -> tuple[FloatArray, FloatArray]:
            points = turn.apply(mean + (shape.astype(np.float32) @ self._points.basis).reshape(-1, 3))
            return points, (target - shift) / scale - points - self.depth_bias[:, None] * [0, 0, 1]

        for _ in range(2):
            points, residual = posed()
            weights = self._weights(turn).T.ravel().astype(np.float32)
            rigid = [
                *np.cross(np.eye(3)[:, None], points),
                points,
                *np.broadcast_to(np.eye(3)[:, None], (3, *points.shape)),
            ]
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
            for first, second in OPPOSITES:
                reduced[[first, second], [second, first]] += self.settings.opposites_cost
            for pair in YOKED:
                reduced[np.ix_(pair, pair)] += self.settings.yoke_cost * np.array([[1, -1], [-1, 1]])
            expression = minimise_in_unit_box(reduced, pull[FREE:] - link.T @ pull[:FREE] - cost, 100)
            free = scipy.linalg.cho_solve(factor, pull[:FREE], check_finite=False) - link @ expression
            turn, shift, scale = (
                Rotation.from_rotvec(free[:3]) * turn,
                shift + scale * free[4:RIGID],
                scale * np.exp(free[3]),
            )
            shape = np.concatenate([free[RIGID:], expression])

        parameters = np.concatenate(
            [turn.as_quat(canonical=True, scalar_first=True) * np.sqrt(scale), shift[0, :2], shape]
        )
        return parameters.astype(np.float32), posed()[1]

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

    def _with_lids_shut(self, label: Float32Array, openings: FloatArray, blinks: FloatArray) -> Float32Array:
        """The label without the gap that the teacher leaves in a shut eye."""
        label = label.copy()
        for (upper, lower), opening, blink in zip(self.match.lids, openings, blinks, strict=True):
            gaps = label[lower] - label[upper]
            closing = max(1 - (1 - blink) * self.settings.open_eye / opening, 0) * (opening < self.settings.open_eye)
            label[upper] += 0.6 * closing * gaps
            label[lower] -= 0.4 * closing * gaps
        return label

    def _weights(self, turn: Rotation) -> FloatArray:
        flat = 1 / np.where(self.match.on_contour, self.settings.contour_deviation_mm, self.settings.skin_deviation_mm)
        flat[np.isin(self.match.numbers, TEACHER_IRISES)] = 1 / self.settings.iris_deviation_mm
        flat *= np.where(
            (turn.apply(self._normals)[:, 2] < 0.1) | (self.match.on_contour > 0), 1, self.settings.hidden_weight
        )
        return np.stack([flat, flat, np.full_like(flat, 1 / self.settings.depth_deviation_mm)], 1)
