"""The close look, on a portrait that is warped with the face model or covered."""

import cv2
import numpy as np
import pytest

import ddfa_rt
from ddfa_rt.base import geometry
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
    shut_mm, open_mm = winking.eye_opening_mm[:: 1 if shut.endswith("Left") else -1]
    assert shut_mm < 2 < 5 < open_mm


def test_in_profile_the_hidden_eye_follows_the_near_one(aligner, face, portrait):
    (blinking,) = aligner.align(acted(face, portrait, 70, eyeBlinkLeft=1, eyeBlinkRight=1))
    assert blinking.blendshapes["eyeBlinkLeft"] == pytest.approx(blinking.blendshapes["eyeBlinkRight"], abs=0.15)
    (staring,) = aligner.align(acted(face, portrait, 70))
    for eye in ("eyeBlinkLeft", "eyeBlinkRight"):  # A smiling face's blink reads faintly from the side.
        assert staring.blendshapes[eye] < 0.05 < 0.15 < blinking.blendshapes[eye]


@pytest.mark.parametrize("way", [-1, 1])
def test_gaze_follows_the_irises(aligner, face, portrait, way):
    rows, columns = np.mgrid[:320, :320].astype(np.float32)
    for x, y, _ in (face.landmarks[36:42].mean(0), face.landmarks[42:48].mean(0)):
        columns -= way * 3.5 * np.exp(-(((columns - x) / 9) ** 4) - ((rows - y) / 5) ** 4)
    (looking,) = aligner.align(cv2.remap(portrait, columns, rows, cv2.INTER_CUBIC))
    assert (way * (looking.gaze - face.gaze)[:, 0] > 0.07).all()
    assert (way * (looking.irises - face.irises)[:, 0] > 1.5).all()
    assert looking.pose.yaw_deg == pytest.approx(face.pose.yaw_deg, abs=2)


def test_the_mesh_passes_through_the_landmarks(face, model):
    on_mesh = np.einsum(
        "pkd,pk->pd", face.vertices[model.face_model.landmark_vertices], model.face_model.landmark_weights
    )
    assert on_mesh == pytest.approx(face.landmarks, abs=0.25)
    assert np.abs(model.face_model.landmarks.in_image(face.parameters) - face.landmarks).max() > 1


def test_irises_are_dark_discs_between_the_lids(face, portrait):
    for (x, y, radius), eye in zip(face.irises, (face.landmarks[42:48], face.landmarks[36:42]), strict=True):
        assert np.hypot(*(eye.mean(0)[:2] - (x, y))) < 3
        assert 0.17 < radius / np.ptp(eye[:, 0]) < 0.28
        assert portrait[round(y) - 2 : round(y) + 3, round(x) - 2 : round(x) + 3].min() < 60


@pytest.mark.parametrize(("hidden", "shown"), [(slice(48, 68), slice(36, 48)), (slice(36, 48), slice(48, 68))])
def test_a_covered_part_is_hidden_and_at_rest(aligner, face, portrait, scenery, hidden, shown):
    x0, y0, x1, y1 = (geometry.bounding_box(face.landmarks[hidden]) + np.array([-16, -14, 16, 14])).astype(int)
    covered = portrait.copy()
    covered[y0:y1, x0:x1] = scenery[y0:y1, x0:x1] // 3
    (found,) = aligner.align(covered, [face.box])
    assert face.visible[17:].all()
    assert found.visible[shown].all()
    assert not found.visible[hidden].any()
    part = "mouth" if hidden.start == 48 else "eye"
    assert face.blendshapes["mouthSmileLeft"] > 0.5
    assert max(value for name, value in found.blendshapes.items() if name.startswith(part)) < 0.05
