"""One face through time."""

import math
from typing import NamedTuple

import numpy as np

from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.fitting.places import Place, place_of
from ddfa_rt.morphable.layout import PARAMETER_COUNT, ROTATION, TRANSLATION
from ddfa_rt.tracking.appearance import best_half_similarity, blend, scene_change
from ddfa_rt.tracking.lids import grade_blinks
from ddfa_rt.tracking.people import People, Person
from ddfa_rt.tracking.smoothing import smooth

VELOCITY_SETTLES_S, APPEARANCE_SETTLES_S = 0.04, 0.3
SCENE_MOTION_HALVES_S = 0.06
QUICK_TURN_DEG = (7, 14)
COASTS_FOR_S = 0.5
# The share of a scene's points that change at a cut: the least, in a still scene, and what nearly always counts.
LEAST_CUT, SURE_CUT = 0.06, 0.35
STILL = 0.01
SAME_HALF = 0.87  # One face in successive frames is more alike than this, and two people are less.
# A face is described this often; and sooner, as it turns or changes, once its appearance is less alike than this.
DESCRIBED_EVERY_S, SOONEST_S, UNCHANGED = 0.5, 0.1, 0.75
TURN_DEG, LIKENESS_LOST = (5, 35), (0, 0.35)  # What a turn of the head costs one person's descriptors.
X, Y = range(TRANSLATION.start, TRANSLATION.stop)


class Observation(NamedTuple):
    """A face in one frame."""

    fit: Float32Array
    place: Place
    appearance: Float32Array
    scene: Float32Array
    time_s: float
    described: bool = False  # Only now and then.
    descriptor: Float32Array | None = None  # None too if the picture was too poor.


class Track:
    """Its `TrackSet` sets `person` and `awaited`. Otherwise only `update`, `miss` and `rescale` change it."""

    def __init__(self, face_id: int, observation: Observation, scene_motion: float) -> None:
        """`scene_motion` is the share of the scene that was changing from frame to frame before this one."""
        self.id = face_id
        self.person = Person(face_id)
        self.last = self._described = observation
        self.lost = False
        self.smoothed = observation.fit.copy()
        self.confident_s = observation.time_s  # When its confidence was last enough for a new face.
        self.largest = observation.place[2]  # The largest that the face has been.
        self.awaited = 0.0  # The size of a face that was out of sight when this one took a place.
        self._mean_appearance = observation.appearance.copy()
        self.born_s = observation.time_s
        self._velocity = (0.0, 0.0)
        self._usual_lids_mm = np.zeros(2, np.float32)
        self._scene_motion, self._lost_at_cut = scene_motion, False

    def predict(self, time_s: float, start: Float32Array) -> None:
        """Overwrite (257,) with the last parameters, carried on at the face's velocity."""
        start[:] = self.last.fit[:PARAMETER_COUNT]
        start[X], start[Y] = self._position_at(time_s)

    def similarity(self, observation: Observation) -> float:
        """Up to 1, against its recent mean appearance, which a passing hand or head has not yet spoiled."""
        mean = self._mean_appearance
        return float(observation.appearance @ mean) / math.sqrt(float(mean @ mean) + 1e-9)

    def needs_descriptor(self, appearance: Float32Array, time_s: float) -> bool:
        """Whether it is time for one, or the face has changed so abruptly that it may be another's."""
        since_s = time_s - self._described.time_s
        if (
            self.lost
            or since_s >= DESCRIBED_EVERY_S
            or (since_s >= SOONEST_S and appearance @ self._described.appearance < UNCHANGED)
        ):
            return True
        return bool(appearance @ self.last.appearance < SAME_HALF) and not self._looks_as_before(appearance)

    def could_be(self, observation: Observation, people: People | None = None) -> bool:
        """False if the observation must be someone else."""
        if people and observation.descriptor is not None and not self._looks_as_before(observation.appearance):
            may_have_turned = self.lost or self._scene_motion > STILL
            allowance = np.interp(self._turn_deg(observation), TURN_DEG, LIKENESS_LOST) if may_have_turned else 0
            if people.margin(self.person, observation.descriptor) + allowance < 0:
                return False
        return self._survives_any_cut(observation)

    def distance(self, observation: Observation) -> float:
        """In face sizes, from where the face was or where it was heading, with a change of size counted in."""
        (x, y, size), (last_x, last_y, last_size) = observation.place, self.last.place
        gap = min(math.dist((x, y), (last_x, last_y)), math.dist((x, y), self._position_at(observation.time_s)))
        return gap / size + 2 * abs(math.log(size / last_size))

    def update(self, observation: Observation, smoothing: float, *, confident: bool) -> None:
        last, time_s = self.last, observation.time_s
        elapsed = time_s - last.time_s
        (x, y, size), (last_x, last_y, _) = observation.place, last.place
        if (moved := math.hypot(x - last_x, y - last_y)) < size:
            share = elapsed / (elapsed + VELOCITY_SETTLES_S)
            old_x, old_y = self._velocity
            self._velocity = (
                old_x + share * ((x - last_x) / elapsed - old_x),
                old_y + share * ((y - last_y) / elapsed - old_y),
            )
        else:
            self._velocity = (0.0, 0.0)
        blend(self._mean_appearance, observation.appearance, elapsed / (elapsed + APPEARANCE_SETTLES_S))
        fading = 0.5 ** (elapsed / SCENE_MOTION_HALVES_S) if last.time_s > self.born_s else 0
        self._scene_motion = max(scene_change(last.scene, observation.scene), self._scene_motion * fading)
        grade_blinks(observation.fit, self._usual_lids_mm, moved, elapsed)
        if smoothing:
            smooth(self.smoothed, observation.fit, elapsed, time_s - self.born_s, smoothing)
        else:
            self.smoothed = observation.fit
        if size > self.largest:
            self.largest = size
        if confident:
            self.confident_s = time_s
        if observation.described:
            self._described = observation
        self.person.seen_s = time_s
        self.last, self.lost, self._lost_at_cut = observation, False, False

    def miss(self, *, ruled_out: bool) -> None:
        """No face in this frame is this one. `ruled_out` says that one was offered, and could not be."""
        self._lost_at_cut |= ruled_out and not self.lost
        self.lost = True

    def rescale(self, zoom_x: float, zoom_y: float) -> None:
        """Follow a change of the frame's size, in a way that the change back undoes."""
        fit = self.last.fit.copy()
        for each in (fit, self.smoothed):
            each[ROTATION] *= (zoom_x * zoom_y) ** 0.25
            each[TRANSLATION] = (each[TRANSLATION] + 0.5) * (zoom_x, zoom_y) - 0.5
        self.largest, self.awaited = (size * math.sqrt(zoom_x * zoom_y) for size in (self.largest, self.awaited))
        self.last, self._velocity = self.last._replace(fit=fit, place=place_of(fit)), (0.0, 0.0)

    def _position_at(self, time_s: float) -> tuple[float, float]:
        (x, y, _), ahead = self.last.place, min(time_s - self.last.time_s, COASTS_FOR_S)
        return x + self._velocity[0] * ahead, y + self._velocity[1] * ahead

    def _looks_as_before(self, appearance: Float32Array, allowance: float = 0) -> bool:
        return best_half_similarity(self.last.appearance, appearance) > SAME_HALF - allowance

    def _turn_deg(self, observation: Observation) -> float:
        first, second = self.last.fit[ROTATION], observation.fit[ROTATION]
        cosine = abs(float(first @ second)) / math.sqrt((first @ first) * (second @ second))
        return 2 * math.degrees(math.acos(min(cosine, 1)))

    def _survives_any_cut(self, observation: Observation) -> bool:
        """False if the scene was cut, and this is not plainly the same face.

        The more a scene has been changing, and the longer the face was away, the more change is taken as ordinary.
        Not so if the track was lost at a cut.
        """
        motion = self._scene_motion
        ordinary = 0 if self._lost_at_cut else 3 * motion + 0.25 * (observation.time_s - self.last.time_s)
        change = scene_change(self.last.scene, observation.scene)
        if change < LEAST_CUT or change < min(LEAST_CUT + ordinary, max(SURE_CUT, min(2 * motion, 0.6))):
            return True
        allowance = min(ordinary, 0.12)
        if change < SURE_CUT and motion > STILL:  # A head in mid-turn changes this much by itself.
            allowance += np.interp(self._turn_deg(observation), QUICK_TURN_DEG, (0, 0.25))
        return self._looks_as_before(observation.appearance, allowance)
