import json
import os
import shutil
import subprocess
import sys
import tracemalloc
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import gap

import ddfa_rt
from ddfa_rt.backends.cpu.backend import CpuBackend
from ddfa_rt.base import geometry
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.model_folder import open_model, write_model
from ddfa_rt.morphable.layout import CHANGE_SIZE
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.training import pipeline
from ddfa_rt.training.labels import fitting, teacher
from ddfa_rt.training.labels import photos as labels
from ddfa_rt.training.labels.store import PhotoStore
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.regeneration import Regenerator
from ddfa_rt.training.learners.stages import new_stages
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.run import Run
from ddfa_rt.training.shape import morphable
from ddfa_rt.training.shape.settings import FaceModelSettings
from ddfa_rt.training.steps import STEPS
from ddfa_rt.training.synthesis import canvas, profiling
from ddfa_rt.training.synthesis.samples import new_samplers
from ddfa_rt.training.workspace import Workspace

NETWORKS = ("cascade", "detector", "refiner", "nose")
BRIEF = {
    **{name: {"schedule": {"steps": 4, "batch_size": 8}} for name in NETWORKS},
    "cascade": {"schedule": {"steps": 4, "batch_size": 8}, "self_label_at": [0.25], "detector_at": 0.25},
    "samples": {"pool_size": 24},
    "calibration": {"samples": 8},
    "box_trials": {"photos": 2},
}


def brief(model):
    return Recipe().for_fine_tuning(model.architecture).changed(BRIEF).changed({"cascade": {"self_label_at": []}})


def changed_files(model, base):
    return {name.partition(".")[0] for name, content in model.files().items() if content != base.read(name)}


@pytest.fixture(scope="module")
def fitter(model):
    return fitting.Fitter.from_arrays(model.face_model, dict(np.load(model.path / "fitter.npz")))


def as_the_teacher_would(fitter, parameters):
    points = np.zeros((478, 3), np.float32)
    points[fitter.match.numbers] = geometry.project(parameters, fitter._points.in_head(parameters) + fitter.offsets)
    points[fitter.match.numbers, 2] += fitter.depth_bias * geometry.pixels_per_mm(parameters)
    return points


@pytest.fixture
def workspace(tmp_path, fitter, aligner, sample_frames, scenery):
    """A few photos, labelled by the shipped model in the teacher's place."""
    space = Workspace(tmp_path / "data", tmp_path / "work")
    (space.data / "scenes").mkdir(parents=True)
    cv2.imwrite(str(space.data / "scenes/cup.png"), scenery)
    views = []
    for number, index in enumerate((0, 3, 20, 57, 64, 95)):
        cv2.imwrite(str(space.data / f"{number}.png"), sample_frames[index])
        points = as_the_teacher_would(fitter, aligner.align(sample_frames[index])[0].parameters)
        views.append([points, points[fitter.match.mirror]])
    cv2.imwrite(str(space.data / "profile.png"), sample_frames[30])
    space.save(teacher.shard_file(0), names=space.photos(), points=[*views, np.full((2, 478, 3), np.nan)])
    space.save("teacher.npz", names=space.photos())
    space.save("scenes.npz", names=space.scenes(), has_face=[False])
    return space


def test_the_fit_recovers_a_known_face(model, fitter, face):
    truth = profiling.turned(face.parameters, 20, -10)
    truth[205 + ddfa_rt.BLENDSHAPES.index("jawOpen")] = 0.6
    fit = fitter.fit(as_the_teacher_would(fitter, truth)).parameters
    assert gap(*model.face_model.landmarks.in_image(np.stack([fit, truth]))) < 0.005
    assert fit[205 + ddfa_rt.BLENDSHAPES.index("jawOpen")] == pytest.approx(0.6, abs=0.12)
    assert geometry.euler_degrees(geometry.rotation(fit)) == pytest.approx(
        geometry.euler_degrees(geometry.rotation(truth)), abs=1.5
    )


def test_profiling_carries_each_visible_landmark_to_its_new_place(model, face):
    before, _ = canvas.upright(face.parameters, 300, 1)
    after = profiling.turned(before, 85, 0)
    warp = profiling.profile(model.face_model, before, after, 300, np.zeros(3))
    near_side = [17, 18, 19, 36, 41]
    columns, rows = model.face_model.landmarks.in_image(after)[near_side, :2].round().astype(int).T
    assert warp.source[rows, columns] == pytest.approx(
        model.face_model.landmarks.in_image(before)[near_side, :2], abs=4
    )
    assert geometry.euler_degrees(geometry.rotation(after))[0] == pytest.approx(face.pose.yaw_deg + 85, abs=0.01)


def test_the_face_model_is_built_from_anny(model):
    built, shipped = morphable.build_face_model(24, FaceModelSettings()), model.face_model
    np.testing.assert_array_equal(built.triangles, shipped.triangles)
    assert built.landmarks.mean == pytest.approx(shipped.landmarks.mean, abs=0.01)
    assert np.abs(built.anchors.basis[[0, 9, 220]]) == pytest.approx(
        np.abs(shipped.anchors.basis[[0, 9, 220]]), abs=0.1
    )


def from_nothing(workspace, model, fitter, architecture):
    """A brief recipe, with the shipped face model and fitter in place of new ones."""
    workspace.save("fitter.npz", **fitter.arrays())
    morphable.with_anchors(model.face_model, architecture.anchors).save(workspace.work / "face_model.npz")
    return Recipe(architecture=architecture).changed(BRIEF)


@pytest.mark.parametrize("architecture", [Architecture(), Architecture.paper()], ids=["shipped size", "paper size"])
def test_a_brief_run_resumes_and_exports_what_it_trained(workspace, model, fitter, tmp_path, portrait, architecture):
    recipe, folder = from_nothing(workspace, model, fitter, architecture), tmp_path / "model"
    face_model = morphable.with_anchors(model.face_model, architecture.anchors)
    assert not pipeline.train(workspace, recipe, folder, minutes=0)
    assert pipeline.train(workspace, recipe, folder, only=["fit", "warm-up"])
    assert torch.load(workspace.work / "cascade.pt")["step"] == 1
    assert pipeline.train(workspace, recipe, folder)

    stages = new_stages(architecture, shared=False).eval()
    stages.load_state_dict(torch.load(workspace.work / "cascade.pt")["average"])
    assert not torch.equal(stages[0].layers[0].weight, stages[2].layers[0].weight)
    start = face_model.frontal_start(np.array([[160, 170, 120, 0]]))
    wanted = Passes(face_model, architecture, 1, "cpu").align(list(stages), [portrait], start)[0]
    made = open_model(folder)
    exported = Cascade(CpuBackend(made, 1), made, 3).run([portrait], start)[0]
    assert gap(*face_model.landmarks.in_image(np.stack([exported, wanted]))) < 0.005


def test_one_seed_gives_one_model_whatever_the_workers(workspace, model, fitter, tmp_path):
    recipe = from_nothing(workspace, model, fitter, Architecture())
    spaces = [replace(workspace, work=tmp_path / f"work{workers}", workers=workers) for workers in (1, 3, 2)]
    for space in spaces:
        shutil.copytree(workspace.work, space.work)
    for steps in (["fit", "warm-up"], ["detector", "cascade"], None):  # Stopping between steps changes nothing either.
        pipeline.train(spaces[0], recipe, tmp_path / "one", only=steps)
    pipeline.train(spaces[1], recipe, tmp_path / "three")
    assert open_model(tmp_path / "one").files() == open_model(tmp_path / "three").files()

    shutil.copy(spaces[0].work / "fits.npz", spaces[2].work)
    pipeline.train(spaces[2], replace(recipe, seed=1), tmp_path / "other", only=["warm-up", "detector"])
    first, other = (torch.load(space.work / "detector.pt")["average"]["head.weight"] for space in spaces[::2])
    assert not torch.allclose(first, other, atol=0.01)


def test_fine_tuning_changes_the_stages_and_keeps_the_rest(workspace, model, tmp_path, portrait, face):
    recipe = brief(model).changed({"cascade": {"schedule": {"steps": 12}}})
    assert pipeline.train(workspace, recipe, tmp_path / "mine", base=model, credits=["Our photos"])
    mine = open_model(tmp_path / "mine")
    assert changed_files(mine, model) == {"stage1", "stage2", "stage3"}
    assert gap(ddfa_rt.Aligner(model=mine.path, device="cpu").align(portrait)[0], face) < 0.015
    assert Recipe().changed_by_file(mine.path / "model.json") == recipe
    assert mine.provenance["base"]["digest"] == model.digest
    checkout = Path(ddfa_rt.__file__).parents[1]
    if (checkout / ".git").exists():
        head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=checkout, text=True).strip()
        assert mine.provenance["commit"].removesuffix("-dirty") == head

    dearer = recipe.changed({"cascade": {"cost": {"name": "vdc"}}})
    with pytest.raises(ValueError, match=r'cascade.cost.name was "blend" and is now "vdc".* delete cascade.pt from'):
        pipeline.train(workspace, dearer, tmp_path / "mine", base=model)
    assert pipeline.train(workspace, dearer, tmp_path / "mine", base=model, only=["fit"])
    with pytest.raises(ValueError, match=r"fit.yoke_cost was 1500 and is now 9\. .*fits.npz, fitter.npz, cascade.pt"):
        pipeline.train(workspace, recipe.changed({"fit": {"yoke_cost": 9}}), tmp_path / "mine", base=model)
    with pytest.raises(ValueError, match="another base model"):
        pipeline.train(workspace, recipe, tmp_path / "mine", base=mine)
    (workspace.work / "cascade.pt").unlink()
    assert pipeline.train(workspace, dearer, tmp_path / "vdc", base=model)
    assert open_model(tmp_path / "vdc").read("stage3.npz") != mine.read("stage3.npz")
    shutil.copy(workspace.data / "1.png", workspace.data / "0.png")
    with pytest.raises(ValueError, match="other photos"):
        pipeline.train(workspace, dearer, tmp_path / "mine", base=model)


def test_chosen_steps_go_on_top_of_a_base_model(workspace, model, tmp_path):
    recipe = brief(model).changed({"refiner": {"schedule": {"learning_rate": 1e-3}}})
    write_model(tmp_path / "base", model.architecture, model.files(), {"credits": ["Theirs"]})
    base = open_model(tmp_path / "base")
    pipeline.train(workspace, recipe, tmp_path / "mine", base=base, only=["fit", "self-label", "refiner"])
    assert abs(Run("", workspace, recipe, base).corpus.yaw[-1]) > 60
    # No step that has run reads these.
    recipe = recipe.changed(
        {"nose": {"views": 1}, "cascade": {"jolt": 0}, "architecture": {"close_look": None, "person": None}}
    )
    pipeline.train(workspace, recipe, tmp_path / "mine", base=base, only=["export"], credits=["Ours"])
    mine = open_model(tmp_path / "mine")
    assert changed_files(mine, base) == {"refiner"}
    assert base.files().keys() - mine.files().keys() == {
        "close_look.npz",
        "close_look.onnx",
        "bending.npz",
        "person.npz",
        "person.onnx",
    }
    assert mine.weights("refiner")["head.weight"] == pytest.approx(base.weights("refiner")["head.weight"], abs=0.01)
    assert mine.provenance["credits"] == ["Theirs", "Ours"]
    with pytest.raises(ValueError, match="sizes for the step 'nose'"):
        other = recipe.changed({"architecture": {"nose_pose_context": 2}})
        pipeline.train(workspace, other, tmp_path / "mine", base=base, only=["export"])


def test_a_step_cannot_read_settings_that_a_resumed_run_would_not_compare(workspace, tmp_path, monkeypatch):
    monkeypatch.setitem(STEPS, "fit", STEPS["fit"]._replace(settings=()))
    with pytest.raises(AttributeError, match=r"'fit' reads recipe\.fit"):
        pipeline.train(workspace, Recipe(), tmp_path / "model", only=["fit"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cascade": {"shedule": {}}}, "no setting 'shedule'. Did you mean 'schedule'"),
        ({"cascade": {"schedule": {"steps": 2.5}}}, "steps is 2.5; expected int"),
        ({"cascade": {"schedule": {"shards": 7}}}, "160 does not make 7 equal shards"),
        ({"cascade": {"self_label_at": ["half"]}}, "self_label_at is 'half'; expected float"),
        ({"cascade": {"cost": {"name": "forward"}}}, "expected one of blend"),
        ({"cascade": 3}, "expected settings by name"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        Recipe().changed(changes)


def test_stored_photos_are_as_they_were_read_and_take_no_memory(workspace):
    names = workspace.photos() * 20
    tracemalloc.start()
    store = PhotoStore(workspace, "photos", names, workspace.read)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < sum(photo.nbytes for photo in store) / 20
    np.testing.assert_array_equal(store[-1], workspace.read(names[-1]))
    (scene,) = PhotoStore(workspace, "photos", workspace.scenes(), workspace.read)
    np.testing.assert_array_equal(scene, workspace.read("scenes/cup.png"))


def test_the_recipe_and_the_teacher_need_no_torch():
    code = "import sys, ddfa_rt.training.pipeline, ddfa_rt.training.labels.teacher; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.skipif("DDFA_TEACHER_PYTHON" not in os.environ, reason="set DDFA_TEACHER_PYTHON; see docs/training.md")
def test_a_small_run_from_nothing(command, tmp_path, sample_frames, scenery, portrait, face):
    (tmp_path / "data/scenes").mkdir(parents=True)
    cv2.imwrite(str(tmp_path / "data/scenes/cup.png"), scenery)
    cv2.imwrite(str(tmp_path / "data/scenes/someone.png"), portrait)
    cv2.imwrite(str(tmp_path / "data/portrait.png"), portrait)
    for index in (*range(8), 30, *range(52, 68), *range(112, 120)):
        cv2.imwrite(str(tmp_path / f"data/{index:03}.png"), sample_frames[index])
    (tmp_path / "data/credits.txt").write_text("Photos: NASA\r\n\r\nCafé: Rachel Michetti\r\n", encoding="utf-8-sig")
    small = BRIEF | {"face_model": {"heads": 300}, "fit": {"fewest_to_calibrate": 20}}
    (tmp_path / "small.json").write_text(json.dumps(small))
    options = ["--recipe", "small.json", "--teacher-python", os.environ["DDFA_TEACHER_PYTHON"], "--workers", 1]
    done = command("train", "data", *options, "--steps", 8, "--seed", 5)
    assert done.returncode == 0, done.stderr

    made, workspace = open_model(tmp_path / "work/model"), Workspace(tmp_path / "data", tmp_path / "work")
    assert workspace.load("scenes.npz", "label")["has_face"].tolist() == [False, True]
    fitted = made.face_model.landmarks.in_image(workspace.load("fits.npz", "fit")["parameters"][-1])
    assert gap(fitted, face) < 0.04
    assert made.provenance["credits"] == ["Photos: NASA", "Café: Rachel Michetti"]
    assert made.provenance["recipe"]["seed"] == 5
    assert [step for step, entry in made.provenance["steps"].items() if entry["finished"]] == [
        name
        for name, step in STEPS.items()
        if step.when != "with a base" and "architecture.close_look" not in step.settings
    ]
    start = made.face_model.frontal_start(np.array([[160, 170, 120, 0]]))
    assert np.isfinite(Cascade(CpuBackend(made, 1), made, 3).run([portrait], start)).all()
    refused = command("train", "data", *options, "--steps", 8, "--seed", 5, "--cost", "vdc")
    assert refused.returncode == 1
    assert 'cascade.cost.name was "blend" and is now "vdc"' in refused.stderr


def test_regenerated_starts_carry_the_errors_of_faces_in_a_like_pose(workspace, model):
    run = Run("cascade", workspace, Recipe().changed({"samples": {"pool_size": 150}}), model)
    labels.fit_photos(run)
    (sampler,) = new_samplers(run, 1)

    def standing_still(stack, patches, state):
        return torch.zeros(len(state), CHANGE_SIZE)

    regenerator = Regenerator(
        sampler, Passes(model.face_model, model.architecture, 64, "cpu"), [standing_still], run.recipe.cascade
    )
    truth = sampler.draw(200).truth
    starts = regenerator.regenerate(truth, 0, sampler.random)
    # A stage that does nothing leaves most faces frontal, so only the errors of like poses can undo a profile.
    yaw, true_yaw = (np.abs(geometry.euler_degrees(geometry.rotation(parameters))[0]) for parameters in (starts, truth))
    assert np.median(yaw[true_yaw > 60]) < 25
