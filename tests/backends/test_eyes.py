"""Lids and gaze, on a portrait whose eyes are moved by warping it with the face model."""

import json
import shutil

import cv2
import numpy as np
import pytest
from helpers import gap

import ddfa_rt
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.training.synthesis import profiling


def acted(face, portrait, yaw_deg=0, **actions):
    after = profiling.turned(face.parameters, yaw_deg, 0)
    after[EXPRESSION][[ddfa_rt.BLENDSHAPES.index(name) for name in actions]] = list(actions.values())
    warp = profiling.profile(face.face_model, face.parameters, after, len(portrait), np.zeros(3))
    return cv2.remap(portrait, warp.source, None, cv2.INTER_LINEAR)


@pytest.mark.parametrize(("shut", "other"), [("eyeBlinkLeft", "eyeBlinkRight"), ("eyeBlinkRight", "eyeBlinkLeft")])
def test_a_wink_is_on_its_own_side(aligner, face, portrait, shut, other):
    (winking,) = aligner.align(acted(face, portrait, **{shut: 1}))
    assert winking.blendshapes[shut] > 0.8
    assert winking.blendshapes[other] < 0.15


def test_in_profile_the_hidden_eye_follows_the_near_one(aligner, face, portrait):
    (blinking,) = aligner.align(acted(face, portrait, 70, eyeBlinkLeft=1, eyeBlinkRight=1))
    assert blinking.blendshapes["eyeBlinkLeft"] == pytest.approx(blinking.blendshapes["eyeBlinkRight"])
    assert blinking.blendshapes["eyeBlinkRight"] > 0.7


@pytest.mark.parametrize("way", [-1, 1])
def test_gaze_follows_the_irises(aligner, face, portrait, way):
    rows, columns = np.mgrid[:320, :320].astype(np.float32)
    for x, y, _ in (face.landmarks[36:42].mean(0), face.landmarks[42:48].mean(0)):
        columns -= way * 3.5 * np.exp(-(((columns - x) / 9) ** 4) - ((rows - y) / 5) ** 4)
    (looking,) = aligner.align(cv2.remap(portrait, columns, rows, cv2.INTER_CUBIC))
    assert (way * (looking.gaze - face.gaze)[:, 0] > 0.07).all()
    assert looking.pose.yaw_deg == pytest.approx(face.pose.yaw_deg, abs=2)


def test_a_folder_of_format_1_has_no_eye_network_and_still_opens(model, tmp_path, portrait, face):
    folder = shutil.copytree(model.path, tmp_path / "old", ignore=shutil.ignore_patterns("eyes.*"))
    manifest = json.loads((folder / "model.json").read_text())
    del manifest["architecture"]["reads_eyes"], manifest["sha256"]["eyes.npz"], manifest["sha256"]["eyes.onnx"]
    (folder / "model.json").write_text(json.dumps(manifest | {"format": 1}))
    (found,) = ddfa_rt.Aligner(model=folder, device="cpu", init="nose", refine=True).align(portrait)
    assert gap(found, face) < 0.015
