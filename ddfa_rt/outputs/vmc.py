"""Head, eyes and expression in the Virtual Motion Capture protocol, for avatar programs."""

import math
from collections.abc import Iterable
from typing import Any, Literal, get_args

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from ddfa_rt.base import geometry
from ddfa_rt.base.pending import PathName
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.outputs.calibration import Calibration, Head
from ddfa_rt.outputs.puppet import THIS_MACHINE, Sender
from ddfa_rt.outputs.vrm import USUAL_AVATAR, read_vrm

Shapes = Literal["presets", "perfect-sync", "arkit"]
Message = tuple[str, list[Any]]
LARGEST_DATAGRAM = 1450  # The specification's 1,500 bytes, less the headers of IPv6 and UDP.
BUNDLE_HEADER, MESSAGE_HEADER = 16, 4


class VmcSender(Sender):
    """Turns an avatar's head and eyes, and sets its expression. Its body stays where the receiver has put it.

    Args:
        host: The receiver's name or address.
        port: Its port; by default 39539.
        mirror: Swap left and right.
        neutral: Take the person's first second as their resting pose and face.
        calibration: Their saved rest and range. With `neutral` as well, only the range is used.
        avatar: The avatar's .vrm file. The protocol sends each bone's place with its turn, and without the file
            those places are a guess.
        shapes: "presets" for VRM's own blinks, vowels and smile, which every avatar has; "perfect-sync" for the 52
            ARKit shapes as such avatars spell them (`JawOpen`); or "arkit" for Apple's spelling (`jawOpen`).
            By default "perfect-sync" if `avatar` has most of those shapes, and otherwise "presets".

    Raises:
        OSError: The host is not known, or the avatar's file cannot be opened.
        ValueError: The port is out of range, `shapes` is not known, or the avatar is no VRM file.
    """

    default_port = 39539

    def __init__(
        self,
        host: str = THIS_MACHINE,
        port: int | None = None,
        *,
        mirror: bool = False,
        neutral: bool = False,
        calibration: Calibration | None = None,
        avatar: PathName | None = None,
        shapes: Shapes | None = None,
    ) -> None:
        if shapes not in (None, *get_args(Shapes)):
            raise ValueError(f"shapes is {shapes!r}; expected one of {', '.join(get_args(Shapes))}.")
        self._avatar = USUAL_AVATAR if avatar is None else read_vrm(avatar)
        own = self._avatar.arkit_names
        self._names = {
            "presets": {},
            "perfect-sync": own or {name: name[0].upper() + name[1:] for name in BLENDSHAPES},
            "arkit": {name: name for name in BLENDSHAPES},
        }[shapes or ("perfect-sync" if len(own) > len(BLENDSHAPES) / 2 else "presets")]
        super().__init__(host, port, mirror=mirror, neutral=neutral, calibration=calibration)

    def _packets(self, head: Head | None, time_s: float) -> list[bytes]:
        # Loaded, calibrated, in normal mode, and whether a face is tracked.
        messages: list[Message] = [("OK", [1, 3, 0, int(head is not None)]), ("T", [float(time_s)])]
        if head is not None:
            shapes = dict(zip(BLENDSHAPES, head.blendshapes.tolist(), strict=True))
            # Unity's axes are the head's own, all three reversed. That leaves a rotation as it is.
            turns = {"Head": geometry.quaternion(head.rotation)}
            for side, to_the_right in (("Left", -1), ("Right", 1)):
                out, inwards, down, up = (shapes[f"eyeLook{way}{side}"] for way in ("Out", "In", "Down", "Up"))
                most = math.radians(self._avatar.eye_turn_deg)
                turns[f"{side}Eye"] = geometry.turn([most * (down - up), most * to_the_right * (out - inwards), 0])
            for bone, offset in self._avatar.offsets_m.items():
                w, x, y, z = turns[bone].tolist()
                messages.append(("Bone/Pos", [bone, *offset, x, y, z, w]))
            # Never both kinds, since a receiver adds them up and would shut an eye twice.
            values = {theirs: shapes[ours] for ours, theirs in self._names.items()} or presets(shapes)
            messages += [("Blend/Val", [name, float(value)]) for name, value in values.items()]
            messages.append(("Blend/Apply", []))
        return _bundles(messages)


def presets(shapes: dict[str, float]) -> dict[str, float]:
    """VRM 0's presets from ARKit's blendshapes. Each vowel is a whole mouth, so together they stay within 1."""

    def both(action: str) -> float:
        return (shapes[f"{action}Left"] + shapes[f"{action}Right"]) / 2

    jaw, funnel, pucker = max(shapes["jawOpen"] - shapes["mouthClose"], 0), shapes["mouthFunnel"], shapes["mouthPucker"]
    rounded = min(1.4 * max(funnel, pucker), 1)
    spread = min(1.4 * max(both("mouthStretch"), both("mouthLowerDown") + both("mouthUpperUp") - jaw), 1) * (
        1 - rounded
    )
    dropped = min(2.5 * jaw, 1)
    open_round = max(dropped, funnel / (funnel + pucker + 1e-6))
    return {
        "Blink_L": shapes["eyeBlinkLeft"],
        "Blink_R": shapes["eyeBlinkRight"],
        "A": min(1.4 * jaw, 1) * (1 - rounded - spread),
        "I": spread * (1 - dropped),
        "U": rounded * (1 - open_round),
        "E": spread * dropped,
        "O": rounded * open_round,
        "Fun": both("mouthSmile"),
        "LookLeft": (shapes["eyeLookOutLeft"] + shapes["eyeLookInRight"]) / 2,
        "LookRight": (shapes["eyeLookInLeft"] + shapes["eyeLookOutRight"]) / 2,
        "LookUp": both("eyeLookUp"),
        "LookDown": both("eyeLookDown"),
    }


def _bundles(messages: Iterable[Message]) -> list[bytes]:
    bundles, room = list[OscBundleBuilder](), 0
    for address, arguments in messages:
        message = build_msg(f"/VMC/Ext/{address}", arguments)
        if MESSAGE_HEADER + message.size > room:
            bundles.append(OscBundleBuilder(IMMEDIATELY))
            room = LARGEST_DATAGRAM - BUNDLE_HEADER
        bundles[-1].add_content(message)
        room -= MESSAGE_HEADER + message.size
    return [bundle.build().dgram for bundle in bundles]
