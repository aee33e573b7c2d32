"""Spread what the close look says is covered, at the landmarks and a grid, over the mesh."""

from functools import lru_cache

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.morphable.face_model import FaceModel

NEIGHBOURS = 5


def vertex_cover(model: FaceModel, cover: Float32Array) -> Float32Array:
    """(V,) the chance that something covers each of the face's vertices, from that part of a fit."""
    nearest, weights = _neighbours(model)
    return np.asarray(np.einsum("kv,kv->v", cover[nearest], weights))


def nearby_cover(model: FaceModel, cover: Float32Array) -> Float32Array:
    """(V,) the highest such chance near each vertex."""
    return np.asarray(cover[_neighbours(model)[0]].max(0))


@lru_cache(maxsize=4)
def _neighbours(model: FaceModel) -> tuple[np.ndarray, Float32Array]:
    """Modified Shepard weights, which reach 0 as a point stops being a neighbour, so that the result has no steps."""
    known = np.vstack([model.landmarks.mean, model.cover_grid.mean])
    gaps = np.linalg.norm(known[:, None] - model.mean[: len(model.uv)], axis=2) + 1
    nearest = np.argsort(gaps, axis=0)[: NEIGHBOURS + 1]
    closeness = 1 / np.take_along_axis(gaps, nearest, 0)
    weights = closeness[:-1] - closeness[-1] + 1e-9
    return nearest[:-1], weights / weights.sum(0)
