"""Head pose and blendshapes in the Virtual Motion Capture protocol, for avatar programs."""

from pythonosc.osc_bundle_builder import IMMEDIATELY, OscBundleBuilder
from pythonosc.osc_message_builder import build_msg

from ddfa_rt.base import geometry
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.outputs.puppet import Head, Sender

# VRM 0's presets, as weighted sums of ARKit's blendshapes.
PRESETS: dict[str, dict[str, float]] = {
    "Blink_L": {"eyeBlinkLeft": 1},
    "Blink_R": {"eyeBlinkRight": 1},
    "A": {"jawOpen": 1.4},
    "I": {"mouthStretchLeft": 0.5, "mouthStretchRight": 0.5},
    "U": {"mouthPucker": 1},
    "E": {"mouthLowerDownLeft": 0.25, "mouthLowerDownRight": 0.25},
    "O": {"mouthFunnel": 1},
    "Fun": {"mouthSmileLeft": 0.5, "mouthSmileRight": 0.5},
    "LookLeft": {"eyeLookOutLeft": 0.5, "eyeLookInRight": 0.5},
    "LookRight": {"eyeLookInLeft": 0.5, "eyeLookOutRight": 0.5},
    "LookUp": {"eyeLookUpLeft": 0.5, "eyeLookUpRight": 0.5},
    "LookDown": {"eyeLookDownLeft": 0.5, "eyeLookDownRight": 0.5},
}


class VmcSender(Sender):
    """One OSC bundle a frame. The root carries the position, and the Head bone the rotation."""

    default_port = 39539

    def _packet(self, head: Head | None, time_s: float) -> bytes:
        # Loaded, calibrated, in normal mode, and whether a face is tracked.
        messages: list[tuple[str, list[object]]] = [("OK", [1, 3, 0, int(head is not None)]), ("T", [float(time_s)])]
        if head is not None:
            # Unity's axes are ours, all three reversed. That leaves a rotation as it is.
            w, x, y, z = geometry.quaternion(head.rotation).tolist()
            messages.append(("Root/Pos", ["root", *(-head.position_mm / 1000).tolist(), 0.0, 0.0, 0.0, 1.0]))
            messages.append(("Bone/Pos", ["Head", 0.0, 0.0, 0.0, x, y, z, w]))
            values = dict(zip(BLENDSHAPES, head.blendshapes.tolist(), strict=True))
            values |= {
                preset: min(sum(values[name] * weight for name, weight in parts.items()), 1.0)
                for preset, parts in PRESETS.items()
            }
            messages += [("Blend/Val", [name, value]) for name, value in values.items()]
            messages.append(("Blend/Apply", []))
        bundle = OscBundleBuilder(IMMEDIATELY)
        for address, arguments in messages:
            bundle.add_content(build_msg(f"/VMC/Ext/{address}", arguments))
        return bundle.build().dgram
