"""Re-expression and the close look's training, on the scanned head and a few photos of the data folder."""

import json
import os

import numpy as np
import pytest
from channels import Actor, expression, renderer_for
from eval_sets import london_fronts
from helpers import gap

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.regions import LIDS, channels
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, SIZE, blank_label, mirrored
from ddfa_rt.training.synthesis.canvas import upright
from ddfa_rt.training.synthesis.expressions import any_expression
from ddfa_rt.training.workspace import SCAN


@pytest.fixture(scope="module")
def acted(data, aligner):
    """Re-expresses a resting portrait that the shipped model never trained on."""
    photo = london_fronts(data / "eval")[0]
    return Actor(renderer_for(data / "train" / SCAN), photo, aligner.align(photo)[0])


def test_with_no_expression_the_labels_are_the_photos_own(acted):
    assert acted()[1][17:] == pytest.approx(acted.resting[17:], abs=0.5)


def test_a_blink_of_one_just_shuts_its_own_eye_and_half_a_blink_halves_the_gap(acted):
    def gaps(**actions):
        heights = acted(**actions)[1][LIDS, 1]
        return (heights[:, 1] - heights[:, 0]).mean(1)

    assert gaps(eyeBlinkLeft=1) == pytest.approx([0, gaps()[1]], abs=0.5)
    assert gaps(eyeBlink=0.5) == pytest.approx(gaps() / 2, abs=0.5)


def test_the_iris_is_drawn_where_its_label_says(acted):
    (left, _, at_left), (right, _, at_right) = (
        acted(**{f"eyeLook{one}Left": 0.8, f"eyeLook{other}Right": 0.8})
        for one, other in (("Out", "In"), ("In", "Out"))
    )
    assert ((at_left - at_right)[:, 0] * MM_PER_PIXEL > 8).all()
    for x, y, _ in np.round(at_left).astype(int):
        assert left[y - 1 : y + 2, x - 1 : x + 2].mean() < 0.7 * right[y - 1 : y + 2, x - 1 : x + 2].mean()


@pytest.mark.parametrize("yaw_deg", [0, 45])
@pytest.mark.parametrize("action", ["browOuterUp", "browDown", "mouthPucker", "mouthFrown", "jawOpen", "cheekPuff"])
def test_the_shipped_model_reads_an_action_and_keeps_the_pose(acted, aligner, action, yaw_deg):
    rest, acting = (
        aligner.align(image, [geometry.bounding_box(points)])[0]
        for image, points, _ in (acted(yaw_deg), acted(yaw_deg, **{action: 1}))
    )
    name = ddfa_rt.BLENDSHAPES[channels(action)[-1]]
    least = 0.4 if yaw_deg else 0.5  # Actions read more faintly from the side.
    assert rest.blendshapes[name] < 0.25 < least < acting.blendshapes[name]
    assert acting.pose.pitch_deg == pytest.approx(rest.pose.pitch_deg, abs=5)


def test_every_blendshape_is_drawn_to_its_extreme_and_is_mostly_at_rest():
    random = np.random.default_rng(0)
    drawn = np.array([any_expression(random, 0.36, 0.12) for _ in range(3000)])
    assert 0 <= drawn.min() <= drawn.max() <= 1
    assert (drawn.max(0) > 0.8).all()
    assert (np.median(drawn, 0) < 0.1).all()


def test_mirroring_a_label_swaps_its_sides(model, face):
    label = blank_label(0)
    label["fit"], _ = upright(face.parameters, SIZE, MM_PER_PIXEL)
    label["landmarks"] = model.face_model.landmarks.in_image(label["fit"])[:, :2]
    label["expression"], label["cover"] = expression(mouthSmileLeft=1), 0
    label["cover"][68:] = model.face_model.cover_grid.mean[:, 0] > 0
    stored = np.array([label])
    flipped = mirrored(stored[0], model.face_model)
    assert stored.tobytes() == label.tobytes()
    assert flipped["landmarks"] == pytest.approx(model.face_model.landmarks.in_image(flipped["fit"])[:, :2], abs=0.3)
    assert flipped["expression"].tolist() == expression(mouthSmileRight=1).tolist()
    assert (flipped["cover"][68:] == (model.face_model.cover_grid.mean[:, 0] < 0)).all()


def test_a_close_look_is_trained_on_a_base_model_and_one_seed_gives_one(data, model, command, tmp_path, portrait, face):
    if "DDFA_TEACHER_PYTHON" not in os.environ:
        pytest.skip("set DDFA_TEACHER_PYTHON to a Python that has ddfa-rt[mediapipe]")
    (tmp_path / "data").mkdir()
    for source in (*sorted((data / "train/fairface").glob("*.webp"))[:60], data / "train/heads"):
        (tmp_path / "data" / source.name).symlink_to(source)
    schedule = {"steps": 6, "batch_size": 8, "learning_rate": 1e-4}
    recipe = {
        "reexpression": {"shards": 2, "sitters_a_shard": 6, "wrinkle_variants": 2},
        "close_look": {"schedule": schedule, "relabel_at": [0.5], "translation_steps": 5},
        "person": {"schedule": {"steps": 2, "batch_size": 12}},
        "calibration": {"samples": 32},
    }
    (tmp_path / "recipe.json").write_text(json.dumps(recipe))
    shared = ("train", "data", "--base", model.path, "--recipe", "recipe.json")
    teacher = (
        "--landmarker",
        data / "teachers/face_landmarker.task",
        "--teacher-python",
        os.environ["DDFA_TEACHER_PYTHON"],
    )
    steps = "label,landmarker,close-ups,re-express,read-takes,close-look,person,export"
    done = command(*shared, *teacher, "--only", steps, "--out", "two", "--workers", 2)
    assert done.returncode == 0, done.stderr
    for name in ("close_look.pt", "close_labels.npz", "person.pt", "takes.npz", "takes/001.npy"):
        (tmp_path / "work" / name).unlink()
    done = command(*shared, "--only", "re-express,close-look,person,export", "--out", "one", "--workers", 1)
    assert done.returncode == 0, done.stderr

    made = open_model(tmp_path / "two")
    assert made.files() == open_model(tmp_path / "one").files()
    assert {name for name, content in made.files().items() if content != model.read(name)} >= {
        "close_look.onnx",
        "person.onnx",
    }
    assert made.read("stage3.npz") == model.read("stage3.npz")
    assert gap(ddfa_rt.Aligner(model=made.path, device="cpu").align(portrait)[0], face) < 0.02
