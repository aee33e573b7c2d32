"""What users stored with earlier releases opens whole, and means what it meant. `make_fixtures.py` made the files."""

import pickle
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import ddfa_rt
from ddfa_rt.backends.cpu.backend import CpuBackend
from ddfa_rt.backends.cuda.torch_networks import load_network
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.model_folder import SHIPPED, open_model
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT

BOX = (95, 115, 225, 245)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(Path(__file__).with_name("stored.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    for model in folder.glob("format-?"):
        shutil.copy(SHIPPED / "face_model.npz", model)  # Their manifests check that it is still the same file.
    return folder


@pytest.fixture(params=["format-1", "format-2"])
def old_model(request, stored):
    return stored / request.param


@pytest.mark.parametrize("init", ["box", "nose", "nose-width"])
def test_an_old_model_gives_the_face_that_it_gave(old_model, portrait, init):
    (face,) = ddfa_rt.Aligner(model=old_model, device="cpu", init=init, refine=True).align(portrait, [BOX])
    with np.load(old_model.with_suffix(".npz")) as then:
        assert face.parameters == pytest.approx(then[f"{init} parameters"], abs=0.02)
        assert face.landmarks_2d == pytest.approx(then[f"{init} landmarks_2d"], abs=0.1)


def test_an_old_model_finds_and_tracks_a_face(old_model, portrait, face):
    tracker = ddfa_rt.Tracker(model=old_model, device="cpu", max_faces=1)
    (first,), (second,) = tracker.update(portrait), tracker.update(portrait)
    assert first.id == second.id
    assert first.landmarks[:, :2].mean(0) == pytest.approx(face.landmarks[:, :2].mean(0), abs=25)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(second)).vertices, second.vertices)


def test_an_old_models_weights_still_make_its_networks(old_model, portrait):
    """A GPU and fine-tuning build the networks anew, from settings that these manifests do not hold."""
    model = open_model(old_model)
    start = model.face_model.frontal_start(np.array([[160, 180, 130, 0]]))
    as_stored, rebuilt = (
        Cascade(CpuBackend(model, 1, exact=exact), model, 2).run([portrait], start)[0] for exact in (False, True)
    )
    assert np.abs(as_stored[:PARAMETER_COUNT] - start[0])[:6].max() > 1
    assert rebuilt[: CONFIDENCE + 1] == pytest.approx(as_stored[: CONFIDENCE + 1], abs=0.03)
    for file in old_model.glob("*.onnx"):
        load_network(model, file.stem, "cpu", torch.float32)  # Raises unless every shape agrees.


@pytest.mark.parametrize("name", ["photo", "video"])
def test_an_old_pickle_is_the_same_face(stored, name):
    face = pickle.loads((stored / f"{name}.pickle").read_bytes())
    for opened in (face, pickle.loads(pickle.dumps(face))):
        special = {"pose": opened.pose.matrix, **opened.blendshapes}
        with np.load(stored / f"{name}.npz") as then:
            assert len(then) == 12 + 1 + 52
            for key, value in then.items():
                now = special[key] if key in special else getattr(opened, key)
                np.testing.assert_allclose(now, value, atol=1e-3, err_msg=key)
