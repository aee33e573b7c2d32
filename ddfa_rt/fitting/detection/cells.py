"""From the detector network's cells to candidates: rows of x, y, size, roll in radians, and score."""

import math

import numpy as np

from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.base.jit import kernel
from ddfa_rt.networks.architecture import DETECTOR_STRIDE

SAME_FACE = 0.45  # Centres nearer than this share of the larger size are one face, if the sizes are alike.
SAME_ROLL = 0.6  # The cosine between two rolls that are alike.


@kernel
def decode(cells: Float32Array, min_score: float, usual_face: float) -> FloatArray:
    """(N, 5) distinct candidates, best first, in the pixels of the image that gave these (H, W, outputs) cells."""
    rows, columns = np.nonzero(cells[:, :, 0] > math.log(min_score / (1 - min_score)))
    candidates = np.empty((len(rows), 5))
    for i in range(len(rows)):
        cell = cells[rows[i], columns[i]]
        candidates[i, 0] = DETECTOR_STRIDE * (columns[i] + cell[1])
        candidates[i, 1] = DETECTOR_STRIDE * (rows[i] + cell[2])
        candidates[i, 2] = usual_face * math.exp(cell[3])
        candidates[i, 3] = math.atan2(cell[5], cell[4])
        candidates[i, 4] = 1 / (1 + math.exp(-cell[0]))
    return distinct(candidates)


@kernel
def distinct(candidates: FloatArray) -> FloatArray:
    """The best candidate for each face, best first."""
    kept = np.empty_like(candidates)
    scores = candidates[:, 4].copy()
    count = 0
    while len(scores) and scores.max() > 0:
        best = candidates[scores.argmax()]
        for k in range(5):
            kept[count, k] = best[k]
        count += 1
        for i in range(len(scores)):
            other = candidates[i]
            smaller, larger = min(other[2], best[2]), max(other[2], best[2])
            apart = math.hypot(other[0] - best[0], other[1] - best[1]) > SAME_FACE * larger
            # A face can score higher upside down. Both readings go on, and the cascade tells which is right.
            if not (apart or larger > 2 * smaller or math.cos(other[3] - best[3]) < SAME_ROLL):
                scores[i] = 0
    return kept[:count]
