"""One face through time."""

import math
from typing import NamedTuple

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.fitting.engine import place_of
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT
from ddfa_rt.tracking.appearance import best_half_likeness, scene_change
from ddfa_rt.tracking.smoothing import smooth

VELOCITY_SETTLES_S, LOOKS_SETTLE_S = 0.04, 0.3
UNREST_HALVES_S = 0.06
QUICK_TURN_DEG = (7, 14)
COASTS_FOR_S = 0.5
# The share of a scene's points that change at a cut: the least, in a still scene, and what nearly always counts.
LEAST_CUT, SURE_CUT = 0.06, 0.35
STILL = 0.01
SAME_HALF = 0.87  # One face in successive frames is more alike than this, and two people are less.
ALIKE = 0.72  # The same for whole pictures, some time apart.


class Sighting(NamedTuple):
    fit: Float32Array
    place: tuple[float, float, float]
    looks: Float32Array
    scene: Float32Array
    time_s: float


class Track:
    def __init__(self, face_id: int, sighting: Sighting, unrest: float) -> None:
        """`unrest` is how much the scene was changing from frame to frame before this one."""
        self.id = face_id
        self.last = sighting
        self.hidden = False
        self.smoothed = sighting.fit[:PARAMETER_COUNT].copy()
        self._usual_looks = sighting.looks
        self._born_s = sighting.time_s
        self._velocity = (0.0, 0.0)
        self._unrest, self._cut_from = unrest, False
        self.sure_s = sighting.time_s  # When it was last plainly a face.

    @property
    def confidence(self) -> float:
        return float(self.last.fit[CONFIDENCE])

    def expected(self, time_s: float) -> Float32Array:
        """The last fit, carried on at the face's velocity."""
        fit, ahead = self.last.fit.copy(), min(time_s - self.last.time_s, COASTS_FOR_S)
        fit[4] = self.last.place[0] + self._velocity[0] * ahead
        fit[5] = self.last.place[1] + self._velocity[1] * ahead
        return fit

    def likeness(self, sighting: Sighting) -> float:
        """Up to 1, against the recent mean of its looks, which a passing hand or head has not yet spoiled."""
        return float(sighting.looks @ self._usual_looks) / math.sqrt(
            float(self._usual_looks @ self._usual_looks) + 1e-9
        )

    def could_be(self, sighting: Sighting) -> bool:
        """False if the sighting must be someone else: the scene was cut, and this is not plainly the same face.

        The more a scene has been changing, and the longer the face was away, the more change is taken as ordinary.
        Not so once the cut itself has been seen, from one frame to the next.
        """
        ordinary = 0 if self._cut_from else 3 * self._unrest + 0.25 * (sighting.time_s - self.last.time_s)
        change = scene_change(self.last.scene, sighting.scene)
        if change < min(LEAST_CUT + ordinary, max(SURE_CUT, min(2 * self._unrest, 0.6))):
            return True
        allowance = min(ordinary, 0.12)
        if change < SURE_CUT and self._unrest > STILL:  # A head in mid-turn changes this much by itself.
            first, second = self.last.fit[:4], sighting.fit[:4]
            cosine = abs(float(first @ second)) / math.sqrt((first @ first) * (second @ second))
            allowance += np.interp(2 * math.degrees(math.acos(min(cosine, 1))), QUICK_TURN_DEG, (0, 0.25))
        if best_half_likeness(self.last.looks, sighting.looks) > SAME_HALF - allowance:
            return True
        self._cut_from |= not self.hidden
        return False

    def distance(self, sighting: Sighting) -> float:
        """In face sizes, from where the face was or where it was heading, with a change of size counted in."""
        x, y, size = sighting.place
        gap = min(
            math.hypot(x - place[0], y - place[1])
            for place in (self.last.place, place_of(self.expected(sighting.time_s)))
        )
        return gap / size + 2 * abs(math.log(size / self.last.place[2]))

    def see(self, sighting: Sighting, smoothing: float) -> None:
        elapsed = sighting.time_s - self.last.time_s
        (x, y, size), (last_x, last_y, _) = sighting.place, self.last.place
        if math.hypot(x - last_x, y - last_y) < size:
            share = elapsed / (elapsed + VELOCITY_SETTLES_S)
            old_x, old_y = self._velocity
            self._velocity = (
                old_x + share * ((x - last_x) / elapsed - old_x),
                old_y + share * ((y - last_y) / elapsed - old_y),
            )
        else:
            self._velocity = (0.0, 0.0)
        self._usual_looks = self._usual_looks + (sighting.looks - self._usual_looks) * np.float32(
            elapsed / (elapsed + LOOKS_SETTLE_S)
        )
        fading = 0.5 ** (elapsed / UNREST_HALVES_S) if self.last.time_s > self._born_s else 0
        self._unrest = max(scene_change(self.last.scene, sighting.scene), self._unrest * fading)
        if smoothing:
            smooth(self.smoothed, sighting.fit, elapsed, sighting.time_s - self._born_s, smoothing)
        else:
            self.smoothed = sighting.fit[:PARAMETER_COUNT]
        self.last, self.hidden, self._cut_from = sighting, False, False

    def rescale(self, zoom_x: float, zoom_y: float) -> None:
        """Follow a change of the frame's size, in a way that the change back undoes."""
        fit = self.last.fit.copy()
        for parameters in (fit, self.smoothed):
            parameters[:4] *= (zoom_x * zoom_y) ** 0.25
            parameters[4:6] = (parameters[4:6] + 0.5) * (zoom_x, zoom_y) - 0.5
        self.last, self._velocity = self.last._replace(fit=fit, place=place_of(fit)), (0.0, 0.0)
