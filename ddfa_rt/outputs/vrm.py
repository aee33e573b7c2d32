"""What a VMC sender needs to know of a VRM avatar."""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

from ddfa_rt.base.pending import PathName
from ddfa_rt.morphable.face_model import BLENDSHAPES

BONES = {"head": "Head", "leftEye": "LeftEye", "rightEye": "RightEye"}  # VRM's names, and Unity's.
USUAL_EYE_TURN_DEG = 10.0  # Drawn eyes are shallow, and would roll out of sight at a real eye's angles.


class Avatar(NamedTuple):
    offsets_m: dict[str, tuple[float, ...]]  # Each bone's place on its parent, in Unity's axes.
    eye_turn_deg: float
    arkit_names: dict[str, str]  # Its own spelling of each ARKit blendshape that it has.


# A guess, for an avatar of human size in the usual anime style.
USUAL_AVATAR = Avatar(
    {"Head": (0.0, 0.08, 0.01), "LeftEye": (-0.016, 0.06, 0.02), "RightEye": (0.016, 0.06, 0.02)},
    USUAL_EYE_TURN_DEG,
    {},
)


def read_vrm(path: PathName) -> Avatar:
    """From a file of VRM 0 or 1. Eyes that it moves by blendshapes get no bones."""
    with Path(path).open("rb") as file:
        try:
            magic, size = struct.unpack("<4s8xI4x", file.read(20))
            return _avatar(json.loads(file.read(size) if magic == b"glTF" else b""))
        except (struct.error, ValueError, LookupError, TypeError, AttributeError):
            raise ValueError(f"{path} cannot be read as a VRM avatar. Export it as .vrm again.") from None


def _avatar(document: dict[str, Any]) -> Avatar:
    if vrm := document["extensions"].get("VRMC_vrm"):
        to_unity, look = (-1, 1, 1), vrm.get("lookAt", {})
        nodes = {name: bone["node"] for name, bone in vrm["humanoid"]["humanBones"].items()}
        clips = list(vrm.get("expressions", {}).get("custom", {}))
        by_bones, turn = look.get("type") != "expression", look.get("rangeMapHorizontalOuter", {}).get("outputScale")
    else:
        vrm = document["extensions"]["VRM"]
        to_unity, look = (1, 1, -1), vrm.get("firstPerson", {})
        nodes = {bone["bone"]: bone["node"] for bone in vrm["humanoid"]["humanBones"]}
        clips = [group.get("name", "") for group in vrm.get("blendShapeMaster", {}).get("blendShapeGroups", [])]
        by_bones, turn = look.get("lookAtTypeName") != "BlendShape", look.get("lookAtHorizontalOuter", {}).get("yRange")
    offsets = {}
    for name in ["head", *(eye for eye in ("leftEye", "rightEye") if by_bones and nodes.get(eye, -1) >= 0)]:
        place = document["nodes"][nodes[name]].get("translation", (0, 0, 0))
        offsets[BONES[name]] = tuple(sign * float(value) for sign, value in zip(to_unity, place, strict=True))
    spellings = {clip.lower(): clip for clip in clips}
    names = {name: spellings[name.lower()] for name in BLENDSHAPES if name.lower() in spellings}
    return Avatar(offsets, float(turn or USUAL_EYE_TURN_DEG), names)
