"""Choose the user among the faces in view."""

from collections.abc import Sequence

from ddfa_rt.face import Face

WAIT_S = 1.0  # For a user who is out of sight, before a bystander stands in.
LARGER_BY, LARGER_FOR_S = 1.5, 0.7


class Follower:
    """The user is the largest face at first, and stays so until another has been clearly larger for a while."""

    def __init__(self) -> None:
        self._user = self._user_id = self._stand_in = -1  # Nobody.
        self._bystanders: set[int] = set()
        self._seen_s = self._largest_s = 0.0

    def choose(self, faces: Sequence[Face], time_s: float) -> Face | None:
        by_person = {face.person: face for face in faces}
        if not by_person:
            return None
        # A face can be recognised late, and its person then changes.
        self._user = next((face.person for face in faces if face.id == self._user_id), self._user)
        self._bystanders |= {face.person for face in faces if face.id in self._bystanders}
        largest = max(faces, key=_size)
        if self._user in by_person:
            chosen = by_person[self._user]
        elif largest.person not in self._bystanders:
            chosen = largest
        elif 0 <= time_s - self._seen_s < WAIT_S:
            return None
        else:
            chosen = by_person.get(self._stand_in, largest)
            self._stand_in = chosen.person
            return chosen
        if _size(largest) < LARGER_BY * _size(chosen):
            self._largest_s = time_s
        elif not 0 <= time_s - self._largest_s < LARGER_FOR_S:
            chosen = largest
        self._user, self._seen_s, self._bystanders = chosen.person, time_s, by_person.keys() - {chosen.person}
        self._user_id = chosen.id
        return chosen


def _size(face: Face) -> float:
    return face.box[3] - face.box[1]
