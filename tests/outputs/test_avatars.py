"""The senders, played into a small model of what EVMC4U and the protocol's sample receiver do with a VRM avatar."""

import json
import struct

import numpy as np
import pytest
from posing import posed, sent, written
from pythonosc.osc_bundle import OscBundle
from scipy.spatial.transform import Rotation

import ddfa_rt
from ddfa_rt import outputs
from ddfa_rt.outputs.following import Follower

# Each bone's parent and place on it. In Unity an avatar faces +z, with its right hand towards +x.
SKELETON = {
    "root": (None, (1.0, 0.0, 2.0)),
    "Hips": ("root", (0.0, 0.9, 0.0)),
    "LeftFoot": ("Hips", (-0.08, -0.82, 0.0)),
    "Neck": ("Hips", (0.0, 0.45, -0.03)),
    "Head": ("Neck", (0.0, 0.095, 0.015)),
    "LeftEye": ("Head", (-0.025, 0.055, 0.03)),
    "RightEye": ("Head", (0.025, 0.055, 0.03)),
}
PRESETS = ["Blink_L", "Blink_R", *"AIUEO", "Fun"]
PERFECT_SYNC = [name[0].upper() + name[1:] for name in ddfa_rt.BLENDSHAPES]


class Receiver:
    """A message overwrites a bone's local place and turn. Blendshapes are matched by case, and wait for Apply."""

    def __init__(self, datagrams, clips):
        self.local = {bone: (np.array(place), Rotation.identity()) for bone, (_, place) in SKELETON.items()}
        self.shapes, waiting = {}, {}
        for message in (message for datagram in datagrams for message in OscBundle(datagram)):
            address, values = message.address.removeprefix("/VMC/Ext/"), message.params
            if address in ("Root/Pos", "Bone/Pos"):
                assert [type(value) for value in values[1:]] == [float] * 7
                self.local[values[0]] = np.array(values[1:4]), Rotation.from_quat(values[4:])
            elif address == "Blend/Val" and values[0] in clips and isinstance(values[1], float):
                waiting[values[0]] = values[1]
            elif address == "Blend/Apply":
                self.shapes |= waiting

    def world(self, bone):
        if bone is None:
            return np.zeros(3), Rotation.identity()
        (above, turned), (place, turn) = self.world(SKELETON[bone][0]), self.local[bone]
        return above + turned.apply(place), turned * turn

    def facing(self, bone):
        return self.world(bone)[1].apply([0, 0, 1])


@pytest.fixture
def play(portrait):
    def run(*faces, clips=(*PRESETS, *PERFECT_SYNC), **options):
        datagrams = sent(outputs.VmcSender, portrait, [[face] for face in faces], **options)
        assert max(map(len, datagrams)) + 48 <= 1500
        return Receiver(datagrams, clips)

    return run


def write_vrm(path, version, clips=(), by_bones=True):
    """glTF is right-handed: VRM 0 reverses Unity's z, and VRM 1 its x."""
    nodes = [
        {"translation": np.multiply(place, [(1, 1, -1), (-1, 1, 1)][version]).tolist()}
        for _, place in SKELETON.values()
    ]
    bones = {name[0].lower() + name[1:]: number for number, name in enumerate(SKELETON)}
    old = {
        "humanoid": {"humanBones": [{"bone": name, "node": node} for name, node in bones.items()]},
        "firstPerson": {
            "lookAtTypeName": "Bone" if by_bones else "BlendShape",
            "lookAtHorizontalOuter": {"yRange": 20},
        },
        "blendShapeMaster": {"blendShapeGroups": [{"name": name} for name in clips]},
    }
    new = {
        "humanoid": {"humanBones": {name: {"node": node} for name, node in bones.items()}},
        "lookAt": {"type": "bone" if by_bones else "expression", "rangeMapHorizontalOuter": {"outputScale": 20}},
        "expressions": {"custom": {name: {} for name in clips}},
    }
    text = json.dumps({"nodes": nodes, "extensions": {"VRMC_vrm": new} if version else {"VRM": old}}).encode()
    path.write_bytes(struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON") + text)
    return path


@pytest.mark.parametrize(("version", "within_m"), [(None, 0.02), (0, 1e-6), (1, 1e-6)])
def test_the_head_stays_on_the_neck_the_feet_stay_put_and_the_eyes_move(play, face, tmp_path, version, within_m):
    avatar = None if version is None else write_vrm(tmp_path / "me.vrm", version)
    still, moved = Receiver([], ()), play(posed(face, (0, 30, 0), (60, 40)), avatar=avatar)
    for bone in ("LeftFoot", "Neck"):
        assert moved.world(bone)[0] == pytest.approx(still.world(bone)[0])
    for bone in ("Head", "LeftEye", "RightEye"):
        assert moved.local[bone][0] == pytest.approx(still.local[bone][0], abs=within_m)
    assert moved.facing("Head") == pytest.approx([0.5, 0, 0.866], abs=1e-3)

    to_own_left = play(posed(face, eyeLookOutLeft=1, eyeLookInRight=1), avatar=avatar)
    up, turn = play(posed(face, eyeLookUp=1), avatar=avatar), np.sin(np.radians(20 if avatar else 10))
    for eye in ("LeftEye", "RightEye"):
        assert to_own_left.facing(eye)[:2] == pytest.approx([-turn, 0], abs=1e-4)
        assert up.facing(eye)[:2] == pytest.approx([0, turn], abs=1e-4)


@pytest.mark.parametrize("version", [0, 1])
def test_eyes_that_move_by_blendshapes_are_not_turned_as_well(play, face, tmp_path, version):
    shown = play(
        posed(face, eyeLookUp=1), avatar=write_vrm(tmp_path / "a.vrm", version, by_bones=False), clips=["LookUp"]
    )
    assert (shown.shapes, shown.facing("LeftEye")[1]) == ({"LookUp": 1}, 0)


def test_no_eye_or_jaw_is_moved_twice(play, face, tmp_path):
    def moving(**options):
        shapes = play(posed(face, eyeBlinkLeft=1, jawOpen=0.5), **options).shapes
        return {name for name, value in shapes.items() if value}

    assert moving() == moving(avatar=write_vrm(tmp_path / "plain.vrm", 0, PRESETS)) == {"Blink_L", "A"}
    assert moving(mirror=True) == {"Blink_R", "A"}
    assert moving(shapes="perfect-sync") == {"EyeBlinkLeft", "JawOpen"}
    assert moving(shapes="arkit", clips=ddfa_rt.BLENDSHAPES) == {"eyeBlinkLeft", "jawOpen"}
    for version, clips in enumerate((PERFECT_SYNC, ddfa_rt.BLENDSHAPES)):
        avatar = write_vrm(tmp_path / "rich.vrm", version, clips)
        assert {name.lower() for name in moving(avatar=avatar, clips=[*PRESETS, *clips])} == {"eyeblinkleft", "jawopen"}


@pytest.mark.parametrize(
    ("vowel", "shapes"),
    [
        ("A", {"jawOpen": 0.6}),
        ("I", {"mouthSmile": 0.4, "mouthLowerDown": 0.4, "mouthUpperUp": 0.3, "jawOpen": 0.05}),
        ("U", {"mouthPucker": 0.7, "mouthFunnel": 0.1}),
        ("E", {"mouthStretch": 0.6, "jawOpen": 0.3}),
        ("O", {"mouthFunnel": 0.6, "mouthPucker": 0.3, "jawOpen": 0.3}),
    ],
)
def test_each_vowels_mouth_gives_that_vowel(play, face, vowel, shapes):
    vowels = play(posed(face, **shapes), clips="AIUEO").shapes
    assert vowels[vowel] > 0.6
    assert sum(vowels.values()) <= 1.001


def test_a_file_that_is_no_avatar_is_named(tmp_path):
    (tmp_path / "me.vrm").write_text("Not an avatar, though long enough to be one.")
    with pytest.raises(ValueError, match=r"me\.vrm cannot be read as a VRM"):
        outputs.VmcSender(avatar=tmp_path / "me.vrm")


def test_neutral_takes_away_the_resting_face_and_gaze(play, face):
    rest = posed(face, mouthSmileLeft=0.2, eyeLookDown=0.4)
    shapes = play(rest, rest, posed(face, mouthSmileLeft=0.6), neutral=True, shapes="perfect-sync").shapes
    assert (shapes["MouthSmileLeft"], shapes["EyeLookUpLeft"]) == pytest.approx((0.5, 0.4))


def test_a_saved_calibration_lets_a_small_smile_fill_the_avatars(play, face, portrait, tmp_path):
    rest, smile = (posed(face, (15, 0, 0), mouthSmile=value, jawOpen=value / 4) for value in (0.1, 0.3))
    frames = [[rest]] * 4 + [[posed(face, mouthSmile=0.9)], [rest], [rest]] + [[smile]] * 3
    written(outputs.CalibrationWriter(tmp_path / "me.json"), portrait, frames)
    outputs.Calibration.load(tmp_path / "me.json").save(tmp_path / "copy.json")
    options = {"calibration": outputs.Calibration.load(tmp_path / "copy.json"), "shapes": "perfect-sync"}
    resting, smiling = play(rest, **options), play(smile, **options)
    assert (resting.shapes["MouthSmileLeft"], smiling.shapes["MouthSmileLeft"]) == pytest.approx((0, 1), abs=1e-3)
    assert smiling.shapes["JawOpen"] < 0.06
    assert resting.facing("Head") == pytest.approx([0, 0, 1], abs=1e-4)
    elsewhere = play(*[posed(face, mouthSmile=0.1)] * 2, posed(face, mouthSmile=0.2), neutral=True, **options)
    assert (elsewhere.shapes["MouthSmileLeft"], elsewhere.facing("Head")[2]) == pytest.approx((0.5, 1), abs=1e-3)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (('"format": 1', '"format": 2'), "reads up to 1"),
        (('"jawOpen"', '"jaw"'), "lacks 'jawOpen'"),
        (("[0.0, 1.0]", "[0.5, 0.5]"), "rest below a peak"),
    ],
)
def test_a_damaged_calibration_says_what_is_wrong(tmp_path, portrait, face, edit, message):
    path = tmp_path / "me.json"
    written(outputs.CalibrationWriter(path), portrait, [[posed(face)]])
    path.write_text(path.read_text().replace(*edit), encoding="utf-8-sig")
    with pytest.raises(ValueError, match=message):
        outputs.Calibration.load(path)


def test_the_senders_return_to_the_user_and_do_not_flit(face):
    def followed(*stretches):
        follower, frames = Follower(), [faces for faces, count in stretches for _ in range(count)]
        chosen = [follower.choose(faces, index / 4) for index, faces in enumerate(frames)]
        return "".join(str(face.id) if face else "-" for face in chosen)

    user, poster, friend, user_again = (posed(face, number=n, scale=size) for n, size in enumerate((1, 0.5, 1.2, 1)))
    assert followed(([poster, user], 2), ([poster], 2), ([poster, user], 2)) == "00--00"
    assert followed(([poster, user], 2), ([poster], 5), ([poster, user_again], 2)) == "00---1133"
    assert followed(([poster], 2), ([poster, user], 4)) == "111100"
    assert followed(([user], 1), ([user, friend], 6)) == "0" * 7
    assert followed(([poster, user], 1), ([poster, posed(face, number=0, person=9, scale=0.4)], 2)) == "000"
