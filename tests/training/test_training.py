import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from helpers import gap

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.layout import CHANGE_SIZE
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.training import pipeline
from ddfa_rt.training.labels import fitting
from ddfa_rt.training.labels import photos as labels
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.regeneration import Regenerator
from ddfa_rt.training.learners.stages import new_stages
from ddfa_rt.training.recipe import STEPS, Recipe, Schedule
from ddfa_rt.training.shape import morphable
from ddfa_rt.training.synthesis import canvas, profiling
from ddfa_rt.training.synthesis.samples import new_samplers
from ddfa_rt.training.workspace import Workspace

BRIEF = Schedule(steps=4, batch_size=6)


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
    space.save("teacher.npz", names=space.photos(), points=views)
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
    built, shipped = morphable.build_face_model(24), model.face_model
    np.testing.assert_array_equal(built.triangles, shipped.triangles)
    assert built.landmarks.mean == pytest.approx(shipped.landmarks.mean, abs=0.01)
    assert np.abs(built.anchors.basis[[0, 9, 220]]) == pytest.approx(
        np.abs(shipped.anchors.basis[[0, 9, 220]]), abs=0.1
    )


@pytest.mark.parametrize("architecture", [Architecture(), Architecture.paper()], ids=["shipped size", "paper size"])
def test_a_brief_run_resumes_and_exports_what_it_trained(workspace, model, fitter, tmp_path, portrait, architecture):
    workspace.save("fitter.npz", **fitter.arrays())
    face_model = morphable.with_anchors(model.face_model, architecture.anchors)
    face_model.save(workspace.work / "face_model.npz")
    recipe = Recipe(
        architecture,
        BRIEF,
        BRIEF,
        BRIEF,
        BRIEF,
        BRIEF,
        part_stages_at=0.5,
        self_label_at=(0.25,),
        detector_at=0.25,
        workers=2,
    )
    assert not pipeline.train(workspace, recipe, STEPS, tmp_path / "model", minutes=0)
    assert pipeline.train(workspace, recipe, ["fit", "warm-up"], tmp_path / "model", math.inf)
    assert torch.load(workspace.work / "cascade.pt")["step"] == 1
    assert pipeline.train(workspace, recipe, STEPS, tmp_path / "model", math.inf)

    stages = new_stages(architecture, shared=False).eval()
    stages.load_state_dict(torch.load(workspace.work / "cascade.pt")["average"])
    assert not torch.equal(stages[0].layers[0].weight, stages[2].layers[0].weight)
    start = face_model.frontal_start(np.array([[160, 170, 120, 0]]))
    wanted = Passes(face_model, architecture, 1, "cpu").align(list(stages), [portrait], start)[0]
    exported = ddfa_rt.Aligner(model=tmp_path / "model", device="cpu")._components.cascade.run([portrait], start)[0]
    assert gap(*face_model.landmarks.in_image(np.stack([exported, wanted]))) < 0.005


def test_fine_tuning_changes_the_stages_and_keeps_the_rest(workspace, model, tmp_path, portrait, face):
    recipe = Recipe(workers=1).for_fine_tuning(model.architecture)
    assert pipeline.train(
        workspace,
        replace(recipe, cascade=replace(recipe.cascade, steps=12, batch_size=8)),
        STEPS,
        tmp_path / "mine",
        math.inf,
        model,
    )
    mine = open_model(tmp_path / "mine")
    assert mine.read("detector.onnx") == model.read("detector.onnx")
    assert mine.read("stage3.npz") != model.read("stage3.npz")
    assert gap(ddfa_rt.Aligner(model=mine.path, device="cpu").align(portrait)[0], face) < 0.015
    (workspace.data / "0.png").unlink()
    with pytest.raises(ValueError, match="other photos"):
        pipeline.train(workspace, recipe, STEPS, tmp_path / "mine", math.inf, model)


def test_regenerated_starts_carry_the_errors_of_faces_in_a_like_pose(workspace, model, fitter):
    workspace.save("fitter.npz", **fitter.arrays())
    labels.fit_photos(workspace, model.face_model, 1)
    (sampler,) = new_samplers(Corpus(workspace), model.face_model, 1)

    def standing_still(stack, patches, state):
        return torch.zeros(len(state), CHANGE_SIZE)

    regenerator = Regenerator(sampler, Passes(model.face_model, model.architecture, 64, "cpu"), [standing_still])
    truth = sampler.draw(200).truth
    starts = regenerator.regenerate(truth, 0, sampler.random)
    # A stage that does nothing leaves most faces frontal, so only the errors of like poses can undo a profile.
    yaw, true_yaw = (np.abs(geometry.euler_degrees(geometry.rotation(parameters))[0]) for parameters in (starts, truth))
    assert np.median(yaw[true_yaw > 60]) < 25
