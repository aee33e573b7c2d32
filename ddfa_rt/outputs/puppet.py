"""What the network senders share: one person's head, mirrored or calibrated, sent over UDP."""

import socket
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.morphable.face_model import MIRRORED_BLENDSHAPES
from ddfa_rt.outputs.base import Output
from ddfa_rt.outputs.calibration import Calibration, Head, Neutral
from ddfa_rt.outputs.following import Follower

THIS_MACHINE = "127.0.0.1"
FLIP = np.array([-1, 1, 1])


class Sender(Output):
    """Sends one person over UDP: the largest face at first, who is taken up again after being out of sight.

    Args:
        host: The receiver's name or address.
        port: Its port; by default the protocol's usual one.
        mirror: Swap left and right.
        neutral: Take the person's first second as their resting pose and face.
        calibration: Their saved rest and range. With `neutral` as well, only the range is used.

    Raises:
        OSError: The host is not known.
        ValueError: The port is out of range.
    """

    default_port: int

    def __init__(
        self,
        host: str = THIS_MACHINE,
        port: int | None = None,
        *,
        mirror: bool = False,
        neutral: bool = False,
        calibration: Calibration | None = None,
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
        self._mirror, self._calibration, self._follower = mirror, calibration, Follower()
        self._neutral = Neutral(calibration) if neutral else None

    def take_neutral(self) -> None:
        """Take the next second of the face as its rest."""
        self._neutral = Neutral(self._calibration)

    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        face = self._follower.choose(faces, frame.time_s)
        for packet in self._packets(self._head(face, frame.time_s) if face else None, frame.time_s):
            self._socket.sendto(packet, self._address)

    def close(self) -> None:
        self._socket.close()

    def _head(self, face: Face, time_s: float) -> Head:
        head = Head.of(face)
        if self._neutral:
            head = self._neutral.apply(head, time_s)
        elif self._calibration:
            head = self._calibration.apply(head)
        if not self._mirror:
            return head
        return Head(
            FLIP[:, None] * head.rotation * FLIP, head.position_mm * FLIP, head.blendshapes[MIRRORED_BLENDSHAPES]
        )

    @abstractmethod
    def _packets(self, head: Head | None, time_s: float) -> list[bytes]: ...
