"""Who is who within one video, from a small learned descriptor of each face. Nothing here is ever stored."""

from functools import cached_property

import numpy as np

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array
from ddfa_rt.fitting.patches import HelperNetwork
from ddfa_rt.fitting.places import FACE_SIZE_MM, place_of, roll_of
from ddfa_rt.fitting.shadows import in_shadow
from ddfa_rt.model_folder import ModelFolder

SMALLEST_PIXELS = 28  # A smaller face has too little detail to tell anything by.
VIEWS_A_PERSON = 16
SAME_VIEW = 0.85  # Descriptors that are more similar than this show one face in one way.
MOST_REMEMBERED = 100  # Each person remembered is one more whom a stranger could be taken for.
NEAREST_OTHERS = 6  # So the more people a video has shown, the surer a match must be.
AS_ALIKE = 0.1  # Likenesses that differ by less say the same.
YAW_LIMIT_DEG, PITCH_LIMIT_DEG = 60, 35  # Beyond these, strangers look too much alike.


def shows_enough(fits: Float32Array) -> BoolArray:
    """Whether one fit's face, or each of many, is turned little enough to be recognised."""
    yaw, pitch, _ = geometry.euler_degrees(geometry.rotation(fits))
    return np.asarray((np.abs(yaw) < YAW_LIMIT_DEG) & (np.abs(pitch) < PITCH_LIMIT_DEG))


class Person:
    def __init__(self, number: int) -> None:
        self.number = number
        self.seen_s = 0.0
        self.views: list[Float32Array] = []

    def likeness(self, descriptor: Float32Array) -> float:
        """The cosine to the most similar view of them; -1 with none."""
        return float((np.array(self.views) @ descriptor).max()) if self.views else -1.0

    def learn(self, descriptor: Float32Array) -> None:
        """The views stay as varied as they can be: over the limit, the one most like another goes."""
        if self.likeness(descriptor) < SAME_VIEW:
            self.views.append(descriptor)
        if len(self.views) > VIEWS_A_PERSON:
            views = np.array(self.views)
            del self.views[int(np.tril(views @ views.T, -1).max(1).argmax())]


class People:
    """Those whom one tracker has seen. With a model that has no descriptor, nobody is ever recognised."""

    def __init__(self, model: ModelFolder) -> None:
        self._model = model
        self._network = HelperNetwork(model, "person") if model.architecture.person else None
        self._known: list[Person] = []

    def describe(self, image: Image, fit: Float32Array) -> Float32Array | None:
        """A unit vector; None if the face is too poor a picture to tell anything by."""
        x, y, size = place = place_of(fit)
        if self._network is None or size < SMALLEST_PIXELS or in_shadow(image, [place]):
            return None
        side = size * self._model.architecture.person_mm / FACE_SIZE_MM
        values: Float32Array = self._network(image, np.array([(x, y, side, roll_of(fit))]))[0]
        return values / np.float32(np.linalg.norm(values) + 1e-6)

    def margin(self, person: Person, descriptor: Float32Array) -> float:
        """How much more like them the face is than nearly any stranger would be. 0 if they were never described."""
        return person.likeness(descriptor) - self._thresholds[0] if person.views else 0.0

    def recognise(self, descriptor: Float32Array, newcomer: Person, since_s: float) -> Person | None:
        """Who the newcomer surely is, among those who have been out of sight since that time.

        One camera and one light make everyone alike, so the likeness must also stand out from that to the others.
        If one person has had several numbers, the first wins.
        """
        likenesses = {person: person.likeness(descriptor) for person in self._known if person is not newcomer}
        away = [person for person in likenesses if person.seen_s < since_s]
        if not away:
            return None
        _, least, least_lead = self._thresholds
        nearest = sorted(likeness for likeness in likenesses.values() if likeness <= least)[-NEAREST_OTHERS:]
        usual = float(np.median(nearest)) * len(nearest) / (len(nearest) + 1) if nearest else 0
        needed = max(least, min(usual + least_lead, SAME_VIEW), max(likenesses[person] for person in away) - AS_ALIKE)
        return next((person for person in away if likenesses[person] > needed), None)

    def remember(self, person: Person) -> None:
        if person not in self._known:
            if len(self._known) == MOST_REMEMBERED:
                self._known.remove(min(self._known, key=lambda known: known.seen_s))
            self._known.append(person)

    def forget(self, person: Person | None = None) -> None:
        """One person, or everyone."""
        self._known = [known for known in self._known if person not in (None, known)]

    @cached_property
    def _thresholds(self) -> list[float]:
        """The likeness that few strangers reach; that next to none do; and the lead of that over their median.

        They are read late, so that no first face waits for them.
        """
        return list(self._model.weights("person")["thresholds"].tolist())
