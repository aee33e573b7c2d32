import json
import shutil

import numpy as np
import pytest

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.model_folder import SHIPPED
from ddfa_rt.training.shape.anatomy import MIRRORED_LANDMARKS


def shaped(model, **blendshapes):
    parameters = np.zeros(257, np.float32)
    for name, value in blendshapes.items():
        parameters[205 + ddfa_rt.BLENDSHAPES.index(name)] = value
    return model.face_model.landmarks.in_head(parameters)


def test_the_mean_face_has_human_proportions(model):
    points = shaped(model)
    assert 58 < np.linalg.norm(points[42:48].mean(0) - points[36:42].mean(0)) < 68
    assert 135 < points[16, 0] - points[0, 0] < 160
    assert points[:, 2].argmin() == 30
    assert points[:, 1].argmax() == 8
    assert model.face_model.modes.shape[0] == 199 + len(set(ddfa_rt.BLENDSHAPES)) == 251


def test_blendshapes_do_what_their_names_say(model):
    winking, agape = shaped(model, eyeBlinkLeft=1), shaped(model, jawOpen=1)
    assert abs(winking[47, 1] - winking[43, 1]) < 1  # The subject's left is the image's right.
    assert winking[41, 1] - winking[37, 1] > 6
    assert agape[66, 1] - agape[62, 1] > 20
    assert abs(shaped(model)[66, 1] - shaped(model)[62, 1]) < 1


def test_mirrored_parameters_give_the_mirror_image(model, face):
    mirrored = model.face_model.landmarks.in_image(model.face_model.mirrored(face.parameters, 320))
    assert mirrored[list(MIRRORED_LANDMARKS)] * [-1, 1, 1] + [319, 0, 0] == pytest.approx(
        model.face_model.landmarks.in_image(face.parameters), abs=0.3
    )


def test_a_profile_is_no_singularity():
    roll, pitch, yaw = geometry.turn(np.radians([[0, 0, 15], [-10, 0, 0], [0, -90, 0]]))
    rotation = geometry.rotation(geometry.multiply(roll, geometry.multiply(pitch, yaw)))
    assert geometry.euler_degrees(rotation) == pytest.approx((90, 10, 15))


def test_the_shipped_model_is_under_26_mb():
    assert 1e6 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 26e6


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("stage2.onnx", b"x", "stage2.onnx is damaged"),
        ("face_model.npz", None, "face_model.npz is missing"),
        ("model.json", b"{", "model.json is damaged"),
        ("model.json", json.dumps({"format": 99}).encode(), "format 99"),
        ("model.json", None, "not a model folder"),
    ],
)
def test_a_bad_model_folder_is_refused(tmp_path, file, content, message):
    folder = shutil.copytree(SHIPPED, tmp_path / "model")
    (folder / file).unlink()
    if content:
        (folder / file).write_bytes(content)
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        ddfa_rt.Aligner(model=folder, device="cpu")
