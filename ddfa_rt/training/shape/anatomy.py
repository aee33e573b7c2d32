"""Where the features lie on anny's head.

Vertex numbers are anny's, on the subject's left. Positions are millimetres from midway between the centres of the
eyes of the reference adult: x to the subject's left, y down, z backwards.
"""

import numpy as np

from ddfa_rt.base.arrays import FloatArray, Int32Array
from ddfa_rt.training.shape import surface

# The lids run from the inner corner outwards, the lips from the midline outwards.
CHAINS = {
    "upper_lid": (6834, 6828, 6825, 6822, 6769, 6768, 6774, 6777, 6780, 6786),
    "lower_lid": (6834, 6821, 6818, 6815, 6812, 6809, 6804, 6801, 6798, 6786),
    "upper_lip": (455, 7198, 7194, 7199, 7153, 11924, 7154, 7155, 7152, 7151, 7166),
    "lower_lip": (496, 7229, 7223, 7217, 7149, 7148, 7166),
    "upper_seam": (520, 7251, 7252, 7245, 7246, 11930, 7163, 7162, 7232, 7172),
    "lower_seam": (493, 7248, 7249, 7250, 7181, 7188, 7172),
}
IRIS = (13574, 13610, 13574), (0.5, 0.5, 0.0)

EAR_MIDPOINT = (0.0, 24.0, 74.0)
PIVOT = (0.0, 40.0, 12.0)
NASION, NOSE_TIP, NOSE_BASE, CHIN = (0, -2, -25), (0, 39, -45), (0, 50, -34), (0, 115, -18)

# The iBUG points that no chain gives.
POSITIONS = {
    **{8: CHIN, 9: (16, 114, -12), 10: (29, 109, 0), 11: (42, 102, 14), 12: (54, 90, 31)},
    **{13: (63, 72, 44), 14: (69, 51, 51), 15: (73, 29, 55), 16: (76, 6, 56)},
    **{22: (12, -17, -27), 23: (23, -20, -26), 24: (34, -21, -23), 25: (45, -19, -17), 26: (53, -13, -8)},
    **{
        27: NASION,
        28: (0, 12, -29),
        29: (0, 25, -37),
        30: NOSE_TIP,
        33: NOSE_BASE,
        34: (6, 49, -32),
        35: (13, 47, -26),
    },
}
# The rest, as shares of a chain's length.
SHARES = {
    "upper_lid": {42: 0, 43: 0.36, 44: 0.67, 45: 1},
    "lower_lid": {47: 0.35, 46: 0.67},
    "upper_lip": {51: 0, 52: 0.2, 53: 0.56, 54: 1},
    "lower_lip": {57: 0, 56: 0.3, 55: 0.6},
    "upper_seam": {62: 0, 63: 0.3, 64: 0.97},
    "lower_seam": {66: 0, 65: 0.3},
}
MIRRORED_LANDMARKS = (
    *range(16, -1, -1), *range(26, 16, -1), 27, 28, 29, 30, *range(35, 30, -1), 45, 44, 43, 42, 47, 46,
    39, 38, 37, 36, 41, 40, *range(54, 47, -1), *range(59, 54, -1), *range(64, 59, -1), 67, 66, 65,
)  # fmt: skip


def landmarks(reference: FloatArray, triangles: Int32Array) -> surface.Binding:
    """The 68 iBUG points on the reference head."""
    parts = [surface.nearest(reference, triangles, list(POSITIONS.values()))]
    numbers = list(POSITIONS)
    for name, shares in SHARES.items():
        parts.append(surface.along(reference, np.array(CHAINS[name], np.int32), list(shares.values())))
        numbers += shares
    left = surface.join(*parts)
    numbers += [MIRRORED_LANDMARKS[number] for number in numbers]
    both = surface.join(left, left.renumbered(surface.mirror_vertices(reference)))
    return both.rows([numbers.index(number) for number in range(68)])


def mouth_seal(reference: FloatArray) -> Int32Array:
    """Triangles between the lips, which carry the teeth and tongue of a photo when it is turned."""
    upper, lower = CHAINS["upper_seam"], CHAINS["lower_seam"]
    seal, i, j = [], 0, 0
    while i + j < len(upper) + len(lower) - 3:
        if j == len(lower) - 1 or (i < len(upper) - 1 and reference[upper[i + 1], 0] < reference[lower[j + 1], 0]):
            seal.append((upper[i], lower[j], upper[i + 1]))
            i += 1
        else:
            seal.append((upper[i], lower[j], lower[j + 1]))
            j += 1
    left = np.array(seal, np.int32)
    return np.concatenate([left, surface.mirror_vertices(reference)[left][:, ::-1]])


def anchors(mesh: FloatArray, triangles: Int32Array, count: int) -> surface.Binding:
    """The paper's feature anchors, at even steps of height and azimuth, on a head given in the positions above."""
    height, azimuth = np.meshgrid(np.linspace(-42, 114, count), np.radians(np.linspace(-86, 86, count)), indexing="ij")
    origins = np.stack([0 * height, height, np.full_like(height, 58)], -1).reshape(-1, 3)
    directions = np.stack([np.sin(azimuth), 0 * azimuth, -np.cos(azimuth)], -1).reshape(-1, 3)
    return surface.outermost_hits(mesh, triangles, origins, directions)
