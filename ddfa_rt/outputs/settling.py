"""Give a person who is recognised late one number, from their face's first frame."""

from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.outputs.base import FileOutput
from ddfa_rt.tracking.track_set import RECOGNISED_WITHIN_S

_NO_PICTURE = np.zeros((1, 1, 3), np.uint8)


class SettledOutput(FileOutput):
    """Holds frames back, without their pictures, while a new face may yet prove to be someone who was away."""

    def __init__(self, path: PathName, overwrite: bool) -> None:
        super().__init__(path, overwrite)
        self._may_wait = True
        self._held: deque[tuple[Frame, Sequence[Face]]] = deque()
        self._person_of: dict[int, int] = {}
        self._open_since_s: dict[int, float] = {}

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        if not self._may_wait:
            self._write_settled(frame, faces)
            return
        if self._held and frame.time_s <= self._held[-1][0].time_s:  # Photos, or another video.
            self._write_held()
        for face in faces:
            if face.person != face.id:
                self._open_since_s.pop(face.id, None)
            elif face.id not in self._person_of and set(self._person_of.values()) - {one.person for one in faces}:
                self._open_since_s[face.id] = frame.time_s
            self._person_of[face.id] = face.person
        self._open_since_s = {
            face_id: since_s
            for face_id, since_s in self._open_since_s.items()
            if 0 <= frame.time_s - since_s < RECOGNISED_WITHIN_S
        }
        self._held.append((Frame(_NO_PICTURE, frame.time_s, frame.index), list(faces)))
        self._write_held(min(self._open_since_s.values(), default=np.inf))

    def _finish(self) -> None:
        self._write_held()

    def _write_held(self, before_s: float = np.inf) -> None:
        while self._held and self._held[0][0].time_s < before_s:
            frame, faces = self._held.popleft()
            self._write_settled(frame, [self._settled(face) for face in faces])

    def _settled(self, face: Face) -> Face:
        person = self._person_of[face.id]
        return face if person == face.person else replace(face, person=person)

    @abstractmethod
    def _write_settled(self, frame: Frame, faces: Sequence[Face]) -> None: ...
