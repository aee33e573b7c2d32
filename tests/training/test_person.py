import numpy as np
import pytest
import torch

from ddfa_rt.networks.architecture import Convolution, Helper
from ddfa_rt.networks.modules import Regressor
from ddfa_rt.training.learners.confidence import box_calibration
from ddfa_rt.training.learners.discriminant import discriminant, make_linear, scatter_within
from ddfa_rt.training.learners.person_settings import DiscriminantSettings


def test_the_discriminant_takes_what_tells_people_apart_and_the_network_then_gives_it():
    random, who = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    features = random.normal(0, [0.1, 3, 3, 3], (800, 4))  # The light varies far more than the people do.
    features[:, 0] += random.normal(0, 1, 200)[who]
    directions = discriminant(features, [scatter_within(features, who)], 1, DiscriminantSettings(ridge=0.01))
    assert np.corrcoef(features @ directions[:, 0], features[:, 0])[0, 1] ** 2 > 0.9

    network, image = Regressor(Helper(1, 2, (Convolution(4),), 1, 1)).eval(), torch.full((1, 1, 1, 4), 200)
    make_linear(network, features.mean(0), directions)
    with torch.no_grad():
        wanted = (network.image(image).flatten(1).numpy() - features.mean(0)) @ directions
        assert network(image).numpy() == pytest.approx(wanted, abs=1e-3)


def test_calibration_finds_the_share_that_is_right_and_with_no_trials_changes_nothing():
    stated, chance = np.random.default_rng(0).random((2, 20_000))
    assert box_calibration(stated, chance < stated**2) == pytest.approx(np.linspace(0, 1, 11) ** 2, abs=0.04)
    assert box_calibration(stated[:0], chance[:0] < 0) == pytest.approx(np.linspace(0, 1, 11))
