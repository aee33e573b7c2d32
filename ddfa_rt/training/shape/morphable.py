"""Build the face model from anny's heads."""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from tqdm import trange

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, FloatArray, Int32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, MIRRORED_BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import IDENTITY
from ddfa_rt.training.run import Run
from ddfa_rt.training.shape import anatomy, heads, surface
from ddfa_rt.training.shape.settings import FaceModelSettings

BATCH_SIZE = 100


def make_face_model(run: Run) -> None:
    model = build_face_model(run.recipe.architecture.anchors, run.recipe.face_model)
    with run.workspace.writing("face_model.npz") as path:
        model.save(path)


def build_face_model(anchors: int, settings: FaceModelSettings) -> FaceModel:
    source = heads.Heads(settings)
    reference, mirror = source.reference, surface.mirror_vertices(source.reference)
    in_head = _outer_surface(source)
    in_face = _face_surface(source, in_head)
    face = source.triangles[in_face]
    head = np.concatenate([source.triangles[in_head], anatomy.mouth_seal(reference)])
    face_vertices = np.unique(face)
    order = np.concatenate([face_vertices, np.setdiff1d(head, face_vertices)]).astype(np.int32)
    number = np.full(len(reference), -1, np.int32)
    number[order] = np.arange(len(order))

    random = np.random.default_rng(settings.seed)
    samples = np.concatenate(
        [
            source.sample(BATCH_SIZE, random)[:, order]
            for _ in trange(0, settings.heads, BATCH_SIZE, desc="heads", disable=None)
        ]
    )
    # Size belongs to the pose, so every head is scaled to the reference.
    matrix, shift = geometry.similarity(samples[:, : len(face_vertices)], reference[face_vertices])
    mean, identity, parity = _principal_modes(
        samples @ np.swapaxes(matrix, 1, 2) + shift, number[mirror[order]], len(face_vertices)
    )

    expressions = source.expressions()
    expressions = (expressions + expressions[MIRRORED_BLENDSHAPES][:, mirror] * [-1, 1, 1]) / 2
    for action, share in settings.travel.items():
        expressions[[name.startswith(action) for name in BLENDSHAPES]] *= share
    modes = np.concatenate([identity, expressions[:, order]])
    steps = np.maximum(np.abs(modes).max((1, 2)), 1e-6) / 127

    landmarks = anatomy.landmarks(reference, face).renumbered(number)
    model = FaceModel(
        mean=(mean - anatomy.PIVOT).astype(np.float32),
        modes=np.round(modes / steps[:, None, None]).astype(np.int8),
        mode_steps=steps.astype(np.float32),
        identity_parity=parity.astype(np.float32),
        triangles=number[face],
        head_triangles=number[head],
        uv=_face_uv(source, in_face).astype(np.float32),
        origin=np.subtract(anatomy.EAR_MIDPOINT, anatomy.PIVOT, dtype=np.float32),
        landmark_vertices=landmarks.vertices,
        landmark_weights=landmarks.weights.astype(np.float32),
        anchor_vertices=np.empty((0, 3), np.int32),
        anchor_weights=np.empty((0, 3), np.float32),
        source_vertices=order,
    )
    return with_anchors(model, anchors)


def with_anchors(model: FaceModel, count: int) -> FaceModel:
    """The same model with a grid of `count` by `count` anchors."""
    grid = anatomy.anchors(model.mean + anatomy.PIVOT, model.head_triangles, count)
    return replace(model, anchor_vertices=grid.vertices, anchor_weights=grid.weights.astype(np.float32))


def _outer_surface(source: heads.Heads) -> BoolArray:
    """Which triangles are the head's skin or eyeballs. The linings and the tongue are narrow islands of the texture."""
    corners = source.reference[source.triangles]
    islands = _components(source.uv_triangles)
    skin = np.isin(islands, islands[np.abs(corners[:, 0, 0]) > 60])
    return np.asarray(
        (skin & (corners[..., 1] < source.settings.neck_end_mm).all(1)) | _is_eyeball(source.triangles[:, 0])
    )


def _face_surface(source: heads.Heads, head: BoolArray) -> BoolArray:
    """Which triangles run from the hairline to under the chin, in front of the ears."""
    x, y, z = source.reference.T
    inside = (
        (z < 63) & (np.abs(x) < 77.5) & (y > -80 + 0.55 * np.maximum(z, 0)) & (y < 128 - 0.55 * np.maximum(z - 8, 0))
    )
    mirror = surface.mirror_vertices(source.reference)
    for _ in range(6):  # Wear away the spikes that the cut leaves.
        face = head & inside[source.triangles].all(1)
        uses = np.bincount(source.triangles[face].ravel(), minlength=len(inside))
        inside &= (uses + uses[mirror] > 2) & (np.minimum(uses, uses[mirror]) > 0)
    islands = _components(source.uv_triangles)
    main_island = islands == np.bincount(islands[face]).argmax()
    return np.asarray(face & (main_island | _is_eyeball(source.triangles[:, 0])))


def _is_eyeball(vertices: Int32Array) -> BoolArray:
    return vertices >= heads.EYEBALLS.start


def _components(triangles: Int32Array) -> Int32Array:
    """For each triangle, the number of the connected piece that it lies in."""
    edges = coo_array((np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())))
    return np.asarray(connected_components(edges, directed=False)[1][triangles[:, 0]])


def _principal_modes(
    samples: FloatArray, mirror: Int32Array, face_count: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The mean and the modes that best explain the face. A mirror keeps or reverses each mode, as its parity says."""
    reflected = samples[:, mirror] * [-1, 1, 1]
    mean = (samples + reflected).mean(0) / 2
    count = IDENTITY.stop - IDENTITY.start
    variances, modes = [], []
    for part in ((samples + reflected) / 2 - mean, (samples - reflected) / 2):
        face = part[:, :face_count].reshape(len(part), -1)
        values, scores = np.linalg.eigh(face @ face.T)
        variances.append(values[-count:])
        modes.append(np.tensordot(scores[:, -count:].T, part, 1) / np.sqrt(len(part)))
    best = np.argsort(-np.concatenate(variances))[:count]
    return mean, np.concatenate(modes)[best], np.where(best < count, 1.0, -1.0)


def _face_uv(source: heads.Heads, face: BoolArray) -> FloatArray:
    """anny's unwrapping of the skin, upright and filling the square, with the eyeballs in the two bottom corners."""
    vertices, corners = np.unique(source.triangles[face], return_index=True)
    points, uv = source.reference[vertices], source.uv[source.uv_triangles[face].ravel()[corners]]
    skin = ~_is_eyeball(vertices)
    matrix, _ = geometry.similarity(uv[skin], points[skin, :2])
    uv = uv @ matrix.T
    uv = (uv - uv[skin].min(0)) / np.ptp(uv[skin], axis=0) * [0.98, 0.9] + 0.01
    for side, corner in ((-1, 0.06), (1, 0.94)):
        eye = ~skin & (np.sign(points[:, 0]) == side)
        uv[eye] = (points[eye, :2] - points[eye, :2].mean(0)) / 320 + [corner, 0.94]
    return np.asarray(uv)
