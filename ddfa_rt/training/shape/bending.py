"""Work out how the mesh follows each landmark that the close look moves."""

import io

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ddfa_rt.morphable.bending import BENDING_STEP, PINS, Bending
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.training.shape import anatomy

STIFFNESS = 1.0  # Against stretching. With none, the skin would rise to a point at each pin.


def bending_file(model: FaceModel) -> bytes:
    np.savez_compressed(file := io.BytesIO(), **bending_of(model)._asdict())
    return file.getvalue()


def bending_of(model: FaceModel) -> Bending:
    """The smoothest moves over the mesh's own edges, so that one lip or lid does not drag the other."""
    count = len(model.uv)
    iris = np.array([np.flatnonzero(model.source_vertices == vertex)[0] for vertex in anatomy.IRIS[0]])
    pins = np.vstack([model.landmark_vertices, iris, model.mirror_twins[iris]]).astype(np.int32)
    weights = np.vstack([model.landmark_weights, *[anatomy.IRIS[1]] * 2]).astype(np.float32)
    first, second = model.edges[:, :2].T
    closeness = 1 / np.sqrt(np.linalg.norm(model.mean[first] - model.mean[second], axis=1) + 0.5)
    neighbours = sparse.coo_array((closeness, (first, second)), shape=(count, count))
    laplacian = sparse.csgraph.laplacian((neighbours + neighbours.T).tocsr())
    held = sparse.coo_array((weights.ravel(), (np.arange(PINS).repeat(3), pins.ravel())), shape=(PINS, count))
    energy = laplacian + STIFFNESS * laplacian @ laplacian + 1e-6 * sparse.eye_array(count) + 1e5 * held.T @ held
    reach = splu(energy.tocsc()).solve(1e5 * held.T.toarray()).T
    return Bending(pins, weights, np.ascontiguousarray(np.round(reach / BENDING_STEP).clip(-127, 127), np.int8))
