"""Head pose for opentrack's "UDP over network" input."""

import math
import struct

from ddfa_rt.outputs.calibration import Head
from ddfa_rt.outputs.puppet import Sender


class OpentrackSender(Sender):
    """Sends one person's head pose to opentrack, with the signs of its own camera tracker.

    With no face, nothing is sent. The arguments are `Sender`'s, and the usual port is 4242.
    """

    default_port = 4242

    def _packets(self, head: Head | None, time_s: float) -> list[bytes]:
        if head is None:
            return []
        (_, _, back_x), (left_y, down_y, back_y), (_, _, back_z) = head.rotation.tolist()
        yaw = math.atan2(back_x, back_z)  # Positive to the person's own right.
        pitch = math.atan2(back_y, math.hypot(back_x, back_z))
        roll = math.atan2(left_y, down_y)
        x, y, z = (head.position_mm / 10).tolist()
        return [struct.pack("<6d", x, -y, z, *map(math.degrees, (yaw, pitch, roll)))]
