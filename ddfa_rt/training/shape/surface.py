"""Ways to name a point on a triangle mesh, so that it follows the mesh as it deforms."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ddfa_rt.base.arrays import FloatArray, Int32Array


class Binding(NamedTuple):
    vertices: Int32Array  # (P, 3)
    weights: FloatArray  # (P, 3), each row summing to 1

    def on(self, mesh: FloatArray) -> FloatArray:
        return np.asarray(np.einsum("pkd,pk->pd", mesh[self.vertices], self.weights))

    def renumbered(self, numbers: Int32Array) -> "Binding":
        return Binding(numbers[self.vertices], self.weights)

    def rows(self, which: object) -> "Binding":
        rows = np.asarray(which)
        return Binding(self.vertices[rows], self.weights[rows])


def join(*bindings: Binding) -> Binding:
    return Binding(np.concatenate([b.vertices for b in bindings]), np.concatenate([b.weights for b in bindings]))


def mirror_vertices(mesh: FloatArray) -> Int32Array:
    """Each vertex's twin across x = 0."""
    return np.asarray(KDTree(mesh).query(mesh * [-1, 1, 1])[1], np.int32)


def nearest(mesh: FloatArray, triangles: Int32Array, points: object) -> Binding:
    """The surface point nearest to each of (P, 3) points, to a twelfth of a triangle's side."""
    lattice = np.array([(i, j, 12 - i - j) for i in range(13) for j in range(13 - i)]) / 12
    candidates = np.einsum("lk,tkd->tld", lattice, mesh[triangles]).reshape(-1, 3)
    triangle, position = np.divmod(KDTree(candidates).query(points)[1], len(lattice))
    return Binding(triangles[triangle], lattice[position])


def length_shares(curve: FloatArray) -> FloatArray:
    """How far along a polyline each of its points lies, from 0 to 1, as seen from the front."""
    lengths = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(curve[:, :2], axis=0), axis=1))])
    return np.asarray(lengths / lengths[-1])


def along(mesh: FloatArray, chain: Int32Array, shares: object) -> Binding:
    """The points at given shares of the length of a chain of vertices."""
    position = np.interp(np.asarray(shares), length_shares(mesh[chain]), np.arange(len(chain)))
    index = np.minimum(position.astype(int), len(chain) - 2)
    share = position - index
    return Binding(chain[np.stack([index, index + 1, index], 1)], np.stack([1 - share, share, 0 * share], 1))


def outermost_hits(mesh: FloatArray, triangles: Int32Array, origins: FloatArray, directions: FloatArray) -> Binding:
    """Where each ray last crosses the surface."""
    a, b, c = mesh[triangles.T]
    normals = np.cross(b - a, c - a)
    found, weights = [], []
    for origin, direction in zip(origins, directions, strict=True):
        swept = np.cross(direction, a - origin)
        with np.errstate(all="ignore"):  # Triangles parallel to the ray.
            inverse = 1 / (normals @ direction)
            u, v = ((c - a) * swept).sum(1) * -inverse, ((b - a) * swept).sum(1) * inverse
            distance = ((a - origin) * normals).sum(1) * inverse
            hit = np.argmax(np.where((u >= -1e-6) & (v >= -1e-6) & (u + v <= 1 + 1e-6), distance, -np.inf))
        found.append(hit)
        weights.append((1 - u[hit] - v[hit], u[hit], v[hit]))
    return Binding(triangles[found], np.array(weights))
