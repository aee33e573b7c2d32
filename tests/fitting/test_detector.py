import numpy as np
import pytest
import torch

from ddfa_rt.backends.cpu.backend import open_session
from ddfa_rt.base import geometry
from ddfa_rt.fitting.places import SearchSpace
from ddfa_rt.networks.modules import Detector
from ddfa_rt.networks.onnx_graph import network_graph


def test_the_graph_on_blocks_equals_the_network_on_pixels(model, portrait):
    weights, grey = model.weights("detector"), portrait[::4, ::5, 1].copy()
    network = Detector(model.architecture).eval()
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    blocks = grey.reshape(40, 2, 32, 2).transpose(0, 2, 1, 3).reshape(1, 40, 32, 4)
    (cells,) = open_session(network_graph(model.architecture, "detector", weights, "float32"), 1).run(
        None, {"image": blocks}
    )
    assert cells == pytest.approx(network(torch.tensor(grey)[None, ..., None]).detach().numpy(), abs=1e-3)


@pytest.mark.parametrize("turns", range(4))
def test_a_face_off_centre_is_placed_and_its_roll_is_known(aligner, portrait, turns):
    image = np.rot90(np.pad(portrait, ((30, 150), (500, 20), (0, 0)), mode="edge"), -turns)
    (face,) = aligner.align(image)
    options, _, finder, _ = aligner._components
    x, y, size, roll, score = finder.candidates(image, finder.detector.parts(*SearchSpace.of(image.shape, options)))[0]
    learned_box = geometry.bounding_box(face.face_model.landmarks.in_image(face.parameters))  # Before any bending.
    assert (x, y) == pytest.approx(tuple(geometry.box_square(learned_box)[:2]), abs=6)
    assert size == pytest.approx(geometry.box_size(np.array(face.box)), rel=0.2)
    assert np.cos(roll - turns * np.pi / 2) > 0.95
    assert score > 0.9
