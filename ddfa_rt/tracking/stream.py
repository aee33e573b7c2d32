"""The tracks of one video, and what becomes of them in each frame."""

import math
from collections.abc import Callable

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array, FloatArray
from ddfa_rt.face import Face
from ddfa_rt.fitting.detection.pyramid import Area
from ddfa_rt.fitting.engine import Engine, Job, place_of, same_face
from ddfa_rt.morphable.layout import CONFIDENCE
from ddfa_rt.tracking.appearance import face_picture, scene_change, scene_picture
from ddfa_rt.tracking.track import ALIKE, Sighting, Track

USUAL_FRAME_S = 1 / 30
FIRST_UNREST = 0.04  # Before a video has shown how much it changes.
DOUBT_LASTS_S = 0.6
SWEEP_SCORE = 0.45  # A sweep passes over the faintest candidates: furniture would cost a cascade on every round.
SWEEP_S = 0.29  # While faces are tracked, the search for newcomers covers the frame once in this time.
REACH, REACH_PER_S = 1.5, 2.0  # How many face sizes away a lost face may turn up, unless it is plainly the same.


class Stream:
    def __init__(self, engine: Engine, smoothing: float, forget_after_s: float) -> None:
        self._engine, self._smoothing, self._forget_after_s = engine, smoothing, forget_after_s
        self._plainly_a_face = engine.confidence_to_start()
        self._next_id = 0
        self.reset()

    def reset(self) -> None:
        self._tracks: list[Track] = []
        self._shape: tuple[int, ...] | None = None
        self._given_s: float | None = None
        self._clock_s = 0.0  # Always rises, whatever the caller's times do.
        self._swept = 0.0
        self._scenes: list[Float32Array] = []  # Of the last two frames.

    def advance(self, image: Image, time_s: float | None) -> Job[list[Face]]:
        engine = self._engine
        space = engine.search_space(image)
        elapsed = self._tick(time_s)
        self._follow_size(image.shape[:2])
        oldest_s = self._clock_s - self._forget_after_s
        self._tracks = [track for track in self._tracks if not track.hidden or track.last.time_s >= oldest_s]
        scene = scene_picture(image)  # This also waits for a device frame, so that any engine may then read it.

        def sight(fit: Float32Array) -> Sighting:
            return Sighting(fit, place_of(fit), face_picture(image, fit), scene, self._clock_s)

        seen = yield from self._follow(image, space, sight)
        newcomers = []
        if room := engine.options.max_faces - len(seen):
            urgent = not seen or any(not track.hidden and track not in seen for track in self._tracks)
            taken, found = [known.place for known in seen.values()], []
            if not urgent:
                found = yield from engine.new_faces(image, self._sweep(image, space, elapsed), taken, room)
            if urgent or len(found) == room:  # The last places go to the largest faces, wherever the sweep has got to.
                found = yield from engine.new_faces(image, engine.candidates(image), taken, room)
            newcomers = self._reunite([sight(fit) for fit in found], seen)

        for track in self._tracks:
            if track in seen:
                track.see(seen[track], self._smoothing)
            else:
                track.hidden = True
        for sighting in newcomers:
            self._tracks.append(
                Track(self._next_id, sighting, scene_change(*self._scenes) if len(self._scenes) == 2 else FIRST_UNREST)
            )
            self._next_id += 1
        self._scenes = [*self._scenes[-1:], scene]
        shown = (track for track in self._tracks if not track.hidden)
        return [engine.face(image, track.id, track.confidence, track.smoothed, corrected=True) for track in shown]

    def _follow(
        self, image: Image, space: tuple[Area, float], sight: Callable[[Float32Array], Sighting]
    ) -> Job[dict[Track, Sighting]]:
        """Seed the cascade from each track. Hidden ones go too, to be back on the frame that uncovers them."""
        engine, (area, smallest) = self._engine, space
        followed = sorted(self._tracks, key=lambda track: track.hidden)[: engine.options.max_faces]
        if not followed or not engine.cascade.stages:
            return {}
        fits = yield image, np.array([track.expected(self._clock_s) for track in followed])
        seen = {}
        for track, fit in zip(followed, fits, strict=True):
            if fit[CONFIDENCE] >= self._plainly_a_face:
                track.sure_s = self._clock_s
            # Blur or a passing hand brings a moment's doubt. Lasting doubt is a mesh that has slid onto something else.
            excused = not track.hidden and self._clock_s - track.sure_s < DOUBT_LASTS_S
            needed = engine.options.min_confidence if excused else self._plainly_a_face
            if fit[CONFIDENCE] >= needed and engine.counts(place_of(fit), area, 0.8 * smallest):
                sighting = sight(fit)
                if track.could_be(sighting):
                    seen[track] = sighting
        return _one_track_a_face(seen) if len(seen) > 1 else seen

    def _tick(self, time_s: float | None) -> float:
        gap = 0 if time_s is None or self._given_s is None else time_s - self._given_s
        elapsed = min(gap, 3600) if gap > 1e-6 else USUAL_FRAME_S
        self._given_s = time_s
        self._clock_s += elapsed
        return elapsed

    def _follow_size(self, shape: tuple[int, ...]) -> None:
        if self._shape is not None and shape != self._shape:
            for track in self._tracks:
                track.rescale(shape[1] / self._shape[1], shape[0] / self._shape[0])
        self._shape = shape

    def _sweep(self, image: Image, space: tuple[Area, float], elapsed_s: float) -> FloatArray:
        """Candidates from this frame's share of the search."""
        # Each sweep takes every upright tile, and one of the three other ways up.
        sweeps = [self._engine.detector.parts(*space, turns) for turns in (1, 2, 3)]
        order, first = [part for sweep in sweeps for part in sweep], int(self._swept)
        self._swept += len(sweeps[0]) * min(elapsed_s / SWEEP_S, 1)
        due = [order[place % len(order)] for place in range(first, int(self._swept))]
        candidates = self._engine.candidates(image, due) if due else np.empty((0, 5))
        return candidates[candidates[:, 4] >= SWEEP_SCORE]

    def _reunite(self, sightings: list[Sighting], seen: dict[Track, Sighting]) -> list[Sighting]:
        """Give sightings to the lost tracks that they continue, by adding to `seen`. Returns the rest."""
        pairs = []
        for number, sighting in enumerate(sightings):
            for track in self._tracks:
                if track not in seen and track.could_be(sighting):
                    distance, likeness = track.distance(sighting), track.likeness(sighting)
                    if distance < REACH + REACH_PER_S * (self._clock_s - track.last.time_s) or likeness > ALIKE:
                        pairs.append((math.log1p(distance) - 3 * likeness, number, track))
        left = dict(enumerate(sightings))
        for _, number, track in sorted(pairs, key=lambda pair: pair[0]):
            if number in left and track not in seen:
                seen[track], track.sure_s = left.pop(number), self._clock_s
        return list(left.values())


def _one_track_a_face(seen: dict[Track, Sighting]) -> dict[Track, Sighting]:
    """Where two tracks have met on one face, the one whose face it looks like keeps it."""
    losers = set()
    items = list(seen.items())
    for number, (first, here) in enumerate(items):
        for second, there in items[:number]:
            if same_face(here.place, there.place):
                claims = [
                    track.likeness(sighting) - 0.1 * track.hidden
                    for track, sighting in ((first, here), (second, there))
                ]
                losers.add(first if claims[0] <= claims[1] else second)
    return {track: sighting for track, sighting in items if track not in losers}
