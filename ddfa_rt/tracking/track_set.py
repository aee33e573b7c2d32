"""The tracks of one video, and what becomes of them in each frame: followed, lost, found again, begun or forgotten."""

from itertools import count

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.face import Face
from ddfa_rt.fitting.components import Components
from ddfa_rt.fitting.finder import CLEAR_SCORE, FEW_FACES
from ddfa_rt.fitting.places import SearchSpace, place_of, share_eyes
from ddfa_rt.fitting.scheduler import Fitting
from ddfa_rt.fitting.shadows import LitWindow, in_shadow
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT
from ddfa_rt.tracking.appearance import Thumbnails, scene_change
from ddfa_rt.tracking.association import match, one_track_a_face
from ddfa_rt.tracking.clock import Clock
from ddfa_rt.tracking.people import People, shows_enough
from ddfa_rt.tracking.sweep import Sweep
from ddfa_rt.tracking.track import Observation, Track

FIRST_SCENE_MOTION = 0.04  # Before a video has shown how much it changes.
GRACE_S = 0.6  # Blur or a passing hand brings a moment's doubt. Lasting doubt is a mesh that has slid off the face.
CLEARLY_LARGER = 1.25  # Two people side by side differ by less.
LOOKS_OUT_EVERY_S = 0.35
RECOGNISED_WITHIN_S = 3  # People often come in turned away or blurred. After this, a track's person stays.


class TrackSet:
    def __init__(self, components: Components, smoothing: float, forget_after_s: float) -> None:
        self._options, cascade, self._finder, self._builder = components
        self._has_stages, self._smoothing, self._forget_after_s = cascade.stages > 0, smoothing, forget_after_s
        self._confidence_to_start = self._finder.confidence_to_start()
        self._ids, self._people = count(), People(cascade.model)
        self.reset()

    def reset(self) -> None:
        self._tracks: list[Track] = []
        self._clock, self._sweep = Clock(), Sweep(self._finder)
        self._looked_out_s = 0.0
        self._people.forget()
        self._shape: tuple[int, ...] = ()
        self._scenes: list[Float32Array] = []  # Of the last two frames.

    def advance(self, image: Image, time_s: float | None) -> Fitting[list[Face]]:
        if image.shape != self._shape:
            self._resize(image.shape)
        elapsed_s = self._clock.tick(time_s)
        oldest_s = self._clock.now_s - self._forget_after_s
        self._tracks = [track for track in self._tracks if not track.lost or track.last.time_s >= oldest_s]
        thumbnails = Thumbnails(image)  # This also waits for a device frame, so that any cascade may then read it.

        followed: dict[Track, Observation] = {}
        ruled_out: set[Track] = set()
        if self._has_stages and (tracks := self._to_follow()):
            starts = np.empty((len(tracks), PARAMETER_COUNT), np.float32)
            for number, track in enumerate(tracks):
                track.predict(self._clock.now_s, starts[number])
            fits = yield image, starts
            for number, track in enumerate(tracks):
                if fits.item(number, CONFIDENCE) < self._confidence_to_start and not track.lost:
                    yield from _refit_in_shadow(image, starts[number], fits[number])
            followed, ruled_out = self._accept(image, tracks, fits, thumbnails)
        found: list[Float32Array] = []
        if has_room := len(followed) < self._options.max_faces:
            urgent = not followed or (
                len(followed) < len(self._tracks) and not all(track.lost or track in followed for track in self._tracks)
            )
            found = yield from self._find(image, followed, elapsed_s, urgent=urgent)
        elif self._clock.now_s - self._looked_out_s >= LOOKS_OUT_EVERY_S:
            found = yield from self._look_out(image, followed)
        for fit in found:
            followed = {track: seen for track, seen in followed.items() if not share_eyes(fit, seen.fit)}
        missing = [track for track in self._tracks if track not in followed]

        for track, observation in followed.items():
            confident = observation.fit.item(CONFIDENCE) >= self._confidence_to_start
            track.update(observation, self._smoothing, confident=confident)
        for track in ruled_out:  # Now, so that the faces just found are held to the stricter test that follows a cut.
            track.miss(ruled_out=True)
        if found:
            ruled_out = self._admit(image, found, missing, thumbnails, may_stand_in=has_room)
        for track in missing:
            if track.last.time_s < self._clock.now_s:
                track.miss(ruled_out=track in ruled_out)

        held = [track for track in self._tracks if not track.lost]
        for track in held:
            if track.last.descriptor is not None:
                self._identify(track, track.last.descriptor)

        self._scenes = [*self._scenes[-1:], thumbnails.scene]
        return [self._builder.build(image, track.id, track.smoothed, track.person.number) for track in held]

    def _resize(self, shape: tuple[int, ...]) -> None:
        self._space = SearchSpace.of(shape, self._options)  # First, since it may refuse the frame.
        if shape[:2] != self._shape[:2]:
            for track in self._tracks:
                track.rescale(shape[1] / self._shape[1], shape[0] / self._shape[0])
        self._shape = shape

    def _to_follow(self) -> list[Track]:
        """Lost tracks go too, to be back on the frame that uncovers them; but not a whole crowd that has left."""
        tracks = [track for track in self._tracks if not track.lost]
        if len(tracks) < len(self._tracks):
            most = min(max(FEW_FACES, 2 * len(tracks)), self._options.max_faces)
            lost = sorted((track for track in self._tracks if track.lost), key=lambda track: -track.last.time_s)
            tracks += lost[: most - len(tracks)]
        return tracks

    def _accept(
        self, image: Image, tracks: list[Track], fits: Float32Array, thumbnails: Thumbnails
    ) -> tuple[dict[Track, Observation], set[Track]]:
        """The tracks whose fit still lies on their face, and those whose fit lies on one that cannot be theirs."""
        followed, ruled_out, now_s = {}, set(), self._clock.now_s
        for number, track in enumerate(tracks):
            fit, in_grace = fits[number], not track.lost and now_s - track.confident_s < GRACE_S
            needed = self._options.min_confidence if in_grace else self._confidence_to_start
            if fit.item(CONFIDENCE) >= needed and self._space.holds(place := place_of(fit), 0.8):
                observation = Observation(fit, place, thumbnails.face(fit), thumbnails.scene, now_s)
                if track.needs_descriptor(observation.appearance, now_s):
                    observation = self._described(image, observation)
                if track.could_be(observation, self._people):
                    followed[track] = observation
                else:
                    ruled_out.add(track)
        return one_track_a_face(followed) if len(followed) > 1 else followed, ruled_out

    def _find(
        self, image: Image, followed: dict[Track, Observation], elapsed_s: float, *, urgent: bool
    ) -> Fitting[list[Float32Array]]:
        """The fits of other faces: from the whole frame if that is urgent, else from the sweep's share of it."""
        candidates = None if urgent else self._sweep.advance(image, self._space, elapsed_s)
        if candidates is None and not urgent:
            return []
        taken, most = [each.fit for each in followed.values()], self._options.max_faces - len(followed)
        if candidates is not None:
            found = yield from self._finder.confirm(image, self._space, candidates, taken, most)
            if len(found) < most:  # The last places go to the largest faces, wherever the sweep has got to.
                return found
        return (yield from self._finder.search(image, self._space, taken, most))

    def _look_out(self, image: Image, followed: dict[Track, Observation]) -> Fitting[list[Float32Array]]:
        """With no room for more: a face that only stands in for a larger one leaves `followed` when such a one shows.

        So a poster does not keep the user's place. Only the coarsest tiles can hold such a face, so it costs little.
        """
        self._looked_out_s = self._clock.now_s
        sizes = {track: seen.place[2] for track, seen in followed.items()}
        stand_ins = [track for track, size in sizes.items() if track.awaited > CLEARLY_LARGER * size]
        if not stand_ins:
            return []
        smallest = min(stand_ins, key=sizes.__getitem__)
        space = self._space._replace(smallest=max(CLEARLY_LARGER * sizes[smallest], self._space.smallest))
        candidates = self._finder.candidates(image, self._finder.detector.parts(*space, 0))
        taken = [seen.fit for seen in followed.values()]
        found = yield from self._finder.confirm(image, space, candidates[candidates[:, 4] >= CLEAR_SCORE], taken, 1)
        if found:
            del followed[smallest]
        return found

    def _admit(
        self,
        image: Image,
        fits: list[Float32Array],
        missing: list[Track],
        thumbnails: Thumbnails,
        *,
        may_stand_in: bool,
    ) -> set[Track]:
        """Continue a missing track with each fit, or begin a new one. Returns the tracks that one could not be."""
        scene, now_s = thumbnails.scene, self._clock.now_s
        observations = [Observation(fit, place_of(fit), thumbnails.face(fit), scene, now_s) for fit in fits]
        observations = [self._described(image, observation) for observation in observations]
        continued, ruled_out = match(missing, observations, self._people)
        scene_motion = scene_change(*self._scenes) if len(self._scenes) == 2 else FIRST_SCENE_MOTION
        away = [track for track in missing if may_stand_in and track not in continued.values()]
        awaited = max((max(track.largest, track.awaited) for track in away), default=0.0)
        for number, observation in enumerate(observations):
            if number in continued:
                continued[number].update(observation, self._smoothing, confident=True)
            else:
                self._tracks.append(Track(next(self._ids), observation, scene_motion))
                if awaited > CLEARLY_LARGER * observation.place[2]:
                    self._tracks[-1].awaited = awaited
        return ruled_out

    def _described(self, image: Image, observation: Observation) -> Observation:
        return observation._replace(described=True, descriptor=self._people.describe(image, observation.fit))

    def _identify(self, track: Track, descriptor: Float32Array) -> None:
        """Give a young track the number of the absent person whom it surely shows; and learn this view of them."""
        now_s, newcomer = self._clock.now_s, track.person
        is_open = newcomer.number == track.id and now_s - track.born_s < RECOGNISED_WITHIN_S
        if (
            is_open
            and shows_enough(track.last.fit)
            and (person := self._people.recognise(descriptor, newcomer, track.born_s))
        ):
            self._tracks = [other for other in self._tracks if other.person is not person]  # Their lost track.
            self._people.forget(newcomer)
            track.person = person
        track.person.seen_s = now_s
        track.person.learn(descriptor)
        self._people.remember(track.person)


def _refit_in_shadow(image: Image, start: Float32Array, fit: Float32Array) -> Fitting[None]:
    """Overwrite a doubtful fit, if its face is in deep shadow and a second look there is surer."""
    if in_shadow(image, [place := place_of(start)]):
        (lit,) = yield from LitWindow(image, place).fit(start[None])
        if lit[CONFIDENCE] > fit[CONFIDENCE]:
            fit[:] = lit
