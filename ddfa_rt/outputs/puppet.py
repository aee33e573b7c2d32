"""What the network senders share: one person's head, mirrored or against a neutral, sent over UDP."""

import socket
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.morphable.face_model import MIRRORED_BLENDSHAPES
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.outputs.base import Output

REST_S = 1.0
FLIP = np.array([-1, 1, 1])


class Head(NamedTuple):
    rotation: FloatArray  # (3, 3)
    position_mm: FloatArray  # (3,)
    blendshapes: FloatArray  # (52,)


class Sender(Output):
    """Follows one face for as long as it is seen. With `neutral`, its first second is the resting pose and face."""

    default_port: int

    def __init__(
        self, host: str = "127.0.0.1", port: int | None = None, *, mirror: bool = False, neutral: bool = False
    ) -> None:
        port = self.default_port if port is None else port
        if not 0 < port < 65536:
            raise ValueError(f"port is {port}; expected 1 to 65535.")
        try:
            # IPv4 first: "localhost" is often both, and these receivers listen on IPv4.
            found = min(socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM), key=lambda found: found[0])
        except (OSError, UnicodeError):
            raise OSError(f"The host {host!r} is not known.") from None
        self._socket, self._address = socket.socket(found[0], socket.SOCK_DGRAM), found[4]
        self._mirror, self._neutral = mirror, neutral
        self._face_id: int | None = None
        self._rest: Head | None = None
        self._resting: list[tuple[float, Head]] = []

    def take_neutral(self) -> None:
        """Take the next second of the face as its rest."""
        self._neutral, self._rest, self._resting = True, None, []

    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        face = max(faces, key=lambda face: (face.id == self._face_id, face.box[3] - face.box[1]), default=None)
        head = None
        if face is not None:
            self._face_id = face.id
            head = Head(face.pose.rotation, face.pose.position_mm, face.parameters[EXPRESSION])
            head = self._against_rest(head, frame.time_s) if self._neutral else head
            if self._mirror:
                head = Head(
                    FLIP[:, None] * head.rotation * FLIP,
                    head.position_mm * FLIP,
                    head.blendshapes[MIRRORED_BLENDSHAPES],
                )
        if packet := self._packet(head, frame.time_s):
            self._socket.sendto(packet, self._address)

    def close(self) -> None:
        self._socket.close()

    def _against_rest(self, head: Head, time_s: float) -> Head:
        if self._rest is None or 0 <= time_s - self._resting[0][0] < REST_S:
            self._resting.append((time_s, head))
            # Medians, so that a blink does not become part of the resting face.
            rotation, position, blendshapes = (
                np.median(part, axis=0) for part in zip(*(head for _, head in self._resting), strict=True)
            )
            left, _, right = np.linalg.svd(rotation)
            self._rest = Head(left @ right, position, np.minimum(blendshapes, 0.8))
        rest = self._rest
        blendshapes = np.maximum(head.blendshapes - rest.blendshapes, 0) / (1 - rest.blendshapes)
        return Head(rest.rotation.T @ head.rotation, (head.position_mm - rest.position_mm) @ rest.rotation, blendshapes)

    @abstractmethod
    def _packet(self, head: Head | None, time_s: float) -> bytes: ...
