import json
from dataclasses import replace

import numpy as np
import pytest

from ddfa_rt.backends.cpu.backend import open_session
from ddfa_rt.model_folder import open_model, write_model
from ddfa_rt.networks.architecture import Architecture, Convolution, FaceSizes, Helper, OutputGains
from ddfa_rt.networks.onnx_graph import network_graph


def test_a_manifest_holds_the_whole_architecture(model, tmp_path):
    architecture = replace(
        Architecture.paper(),
        output_gains=OutputGains(1, 2, 3, 4, 5),
        detector_faces=FaceSizes(10, 20, 30),
        eyes=None,
        refiner=Helper(68, 8, (Convolution(4, 5, 2),), 16, 136),
        yaw_classes_deg=(-30, 0, 30),
    )
    write_model(tmp_path, architecture, {"face_model.npz": model.read("face_model.npz")}, {"seed": 7})
    opened = open_model(tmp_path)
    assert repr(opened.architecture) == repr(architecture)  # Named tuples would equal plain ones.
    assert opened.provenance == {"seed": 7}


def test_a_manifest_that_lacks_a_setting_is_not_given_the_default(model, tmp_path):
    write_model(tmp_path, model.architecture, {"face_model.npz": model.read("face_model.npz")})
    manifest = json.loads((tmp_path / "model.json").read_text())
    del manifest["architecture"]["output_gains"]
    (tmp_path / "model.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=r"damaged.*output_gains"):
        open_model(tmp_path)


def test_a_stage_is_built_with_its_own_models_gains(model):
    inputs = {name: np.zeros((1, *shape), dtype) for name, (shape, dtype) in model.architecture.inputs().items()}
    doubled = replace(model.architecture, output_gains=OutputGains(*(2 * np.array(model.architecture.output_gains))))
    once, twice = (
        open_session(network_graph(architecture, "stage1", model.weights("stage1"), "float32"), 1).run(None, inputs)[0]
        for architecture in (model.architecture, doubled)
    )
    assert once.any()
    assert twice == pytest.approx(2 * once)
