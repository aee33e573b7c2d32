"""Two arches of teeth with their gums, at an adult's usual sizes, in `anatomy.py`'s millimetres."""

from typing import NamedTuple

import numpy as np

from ddfa_rt.base.arrays import FloatArray, Int32Array


class Mesh(NamedTuple):
    points: FloatArray
    triangles: Int32Array


class Arch(NamedTuple):
    front: tuple[float, float]  # y and z of the middle of the incisors' biting edges
    half_width: float
    to_roots: int  # Along y.
    widths: tuple[float, ...]  # From the midline back.


UPPER = Arch((75.0, -20.0), 25.5, -1, (8.6, 6.6, 7.6, 7.0, 6.8, 10.0, 9.4))
LOWER = Arch((73.5, -16.8), 23.5, 1, (5.4, 5.9, 6.9, 7.0, 7.1, 11.0, 10.4))
THICKNESSES = 4, 4, 6, 8, 8.5, 10, 10
CROWNS = 10, 9, 9.5, 8, 7.5, 7, 7
ARCH_DEPTH, RISE = 46, 0.1  # The bite slopes up towards the back.
PROFILE = (0, 0.85, 0.55), (0.2, 1.03, 0.9), (0.65, 1, 1.1), (1.15, 0.7, 1)  # Shares of crown, width and thickness.
AROUND = np.array([(1, 0.5), (0.5, 1), (-0.5, 1), (-1, 0.5), (-1, -0.5), (-0.5, -1), (0.5, -1), (1, -0.5)]) / 2
GUM_HEIGHT = 7


def joined(meshes: list[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.points) for mesh in meshes)])
    triangles = [mesh.triangles + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.vstack([mesh.points for mesh in meshes]), np.vstack(triangles).astype(np.int32))


def teeth_and_gum(arch: Arch) -> tuple[Mesh, Mesh]:
    angles = np.linspace(0, np.pi / 2, 200)
    back = ARCH_DEPTH * (1 - np.cos(angles))
    curve = np.column_stack([arch.half_width * np.sin(angles) ** 0.8, -RISE * back, back]) + np.array([0, *arch.front])
    lengths = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(curve, axis=0), axis=1))])
    ends = curve[np.searchsorted(lengths, np.cumsum([0, *arch.widths]))]
    roots, teeth, gum = np.array([0, arch.to_roots, 0]), [], []
    for start, end, thickness, crown in zip(ends[:-1], ends[1:], THICKNESSES, CROWNS, strict=True):
        middle, along = (start + end) / 2, end - start
        across = np.cross(along, roots) * thickness / np.linalg.norm(along)
        rings = [middle + up * crown * roots + AROUND @ [wide * along, thick * across] for up, wide, thick in PROFILE]
        teeth += [_tube(np.array(rings)), _tube(np.array(rings) * [-1, 1, 1])]
        gum.append(middle + (0.8 * crown + GUM_HEIGHT / 2) * roots + AROUND @ [GUM_HEIGHT * roots, 1.35 * across])
    return joined(teeth), _tube(np.concatenate([np.array(gum[::-1]) * [-1, 1, 1], gum]))


def _tube(rings: FloatArray) -> Mesh:
    """A closed surface over (rings, points, 3), facing outwards."""
    points, grid = rings.reshape(-1, 3), np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    a, b, c, d = grid[:-1], np.roll(grid, -1, 1)[:-1], np.roll(grid, -1, 1)[1:], grid[1:]
    caps = [(ring[0], ring[i], ring[i + 1]) for ring in (grid[0, ::-1], grid[-1]) for i in range(1, len(ring) - 1)]
    triangles = np.vstack([np.stack([a, b, c], -1).reshape(-1, 3), np.stack([a, c, d], -1).reshape(-1, 3), caps])
    return Mesh(points, triangles if np.linalg.det(points[triangles]).sum() > 0 else triangles[:, ::-1])
