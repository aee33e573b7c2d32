"""Find where MediaPipe's points lie on our mesh, from photos that both have read."""

import io
from collections.abc import Iterable

import numpy as np
from scipy.spatial.distance import cdist

from ddfa_rt.aligner import Aligner
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array
from ddfa_rt.face import Face
from ddfa_rt.model_folder import ModelName, open_model
from ddfa_rt.morphable.mediapipe_points import SKIN_POINTS, shape_terms
from ddfa_rt.training.shape import anatomy, surface

BROWS_TO_CHIN = [105, 334, 234, 454, 152]  # The teacher's points that span our box.
MOST_MISS_MM = 6  # Photos on which the two disagree by more are left out.
DEPTH_WEIGHT = 0.25  # Neither sees depth as well as it sees x and y.
RIDGE_MM2 = 0.5  # For each photo, against leaning on the landmarks' small differences.


def bind_mediapipe(labelled: Iterable[tuple[UInt8Array, Float32Array]], model: ModelName) -> dict[str, np.ndarray]:
    """`labelled` is photos, each with the Face Landmarker's (478, 3) pixels."""
    aligner, faces, labels = Aligner(model=model, device="cpu", threads=1), [], []
    for photo, points in labelled:
        for face in aligner.align(photo, [geometry.bounding_box(points[BROWS_TO_CHIN]).tolist()]):
            faces.append(face)
            labels.append(points[:SKIN_POINTS])
    binding = _on_surface(faces, np.array(labels), model)
    scales = np.array([geometry.pixels_per_mm(face.parameters) for face in faces])[:, None, None]
    misses = (np.array(labels) - [binding.on(face.vertices) for face in faces]) / scales
    misses[..., 2] -= misses[..., 2].mean(1, keepdims=True)  # Its z has another origin.
    terms = np.array([shape_terms(face.face_model, face.parameters, face.landmarks) for face in faces]) / scales
    agreed = np.linalg.norm(misses[..., :2], axis=2).mean(1) < MOST_MISS_MM
    known, wanted = (np.hstack(list(rows[agreed] * [1, 1, DEPTH_WEIGHT])) for rows in (terms, misses))
    ridge = RIDGE_MM2 * agreed.sum() * np.diag(np.arange(len(known)) >= 3)
    offsets = np.linalg.solve(known @ known.T + ridge, known @ wanted.T).T
    return {
        "vertices": binding.vertices,
        "weights": binding.weights.astype(np.float32),
        "offsets": offsets.astype(np.float32),
    }


def _on_surface(faces: list[Face], labels: FloatArray, model: ModelName) -> surface.Binding:
    """The fitter's own ties, and for the few points that it leaves out, the skin beside their nearest neighbour's."""
    with np.load(io.BytesIO(open_model(model).read("fitter.npz"))) as fitter:
        on_skin = fitter["numbers"] < SKIN_POINTS
        numbers, tied = fitter["numbers"][on_skin], surface.Binding(fitter["vertices"], fitter["weights"]).rows(on_skin)
    to_head = np.linalg.inv([geometry.scaled_rotation(face.parameters).T for face in faces])
    theirs, ours = (labels @ to_head).mean(0), (np.array([face.vertices for face in faces]) @ to_head).mean(0)
    others = np.setdiff1d(np.arange(SKIN_POINTS), numbers)
    nearest = cdist(theirs[others], theirs[numbers]).argmin(1)
    triangles = faces[0].triangles
    skin = triangles[faces[0].face_model.source_vertices[triangles[:, 0]] < min(anatomy.IRIS[0])]
    rest = surface.nearest(ours, skin, theirs[others] + (tied.on(ours) - theirs[numbers])[nearest])
    return surface.join(tied, rest).rows(np.argsort([*numbers, *others]))
