"""The paper's costs against their definitions, worked out the slow way."""

import numpy as np
import pytest
import torch
from scipy.optimize import lsq_linear

from ddfa_rt.base import geometry
from ddfa_rt.training.learners.cost import Cost, in_crop
from ddfa_rt.training.learners.passes import Passes
from ddfa_rt.training.learners.settings import CostSettings


@pytest.fixture(scope="module")
def cost(model):
    return Cost(model.face_model, 205, CostSettings()).double()


@pytest.fixture(scope="module")
def pair():
    random = np.random.default_rng(0)
    goal = np.concatenate(
        [geometry.turn([0.2, 0.7, 0.1]), [0.02, -0.03], random.normal(0, 1, 199), random.random(52) / 3]
    )
    return torch.tensor(goal + random.normal(0, np.repeat([0.03, 0.5, 0.1], [6, 199, 52])))[None], torch.tensor(goal)[
        None
    ]


def vertices(cost, p):
    p = np.asarray(p)
    head = cost.mean.numpy() + (p[6:] @ cost.basis.numpy()).reshape(-1, 3)
    return (head @ geometry.scaled_rotation(p).T)[:, :2].ravel() + np.tile(205 * p[4:6], len(head))


def test_pdc_and_vdc(cost, pair):
    (fit,), (goal,) = pair
    assert cost.pdc(*pair).item() == pytest.approx(np.linalg.norm(fit - goal) ** 2)
    assert cost.vdc(*pair).item() == pytest.approx(np.linalg.norm(vertices(cost, fit) - vertices(cost, goal)) ** 2)


def test_wpdc(cost, pair):
    fit, goal = (part[0].numpy() for part in pair)
    weights = np.array(
        [np.linalg.norm(vertices(cost, np.where(alone, fit, goal)) - vertices(cost, goal)) for alone in np.eye(257)]
    )
    assert cost.wpdc(*pair).item() == pytest.approx(weights / weights.max() @ (fit - goal) ** 2)


def test_owpdc_solves_equation_13(cost, pair):
    fit, goal = (part[0].numpy() for part in pair)
    effects = np.array(
        [(vertices(cost, goal + step) - vertices(cost, goal - step)) / 2e-6 for step in 1e-6 * np.eye(257)]
    ).T * (goal - fit)
    penalty = np.sqrt(cost.settings.owpdc_penalty * cost.vdc(*pair).item()) * np.diag(goal - fit)
    weights = lsq_linear(
        np.vstack([effects, penalty]), np.concatenate([effects.sum(1), np.zeros(257)]), (0, 1), "bvls"
    ).x
    assert cost.priority(*pair)[0].numpy() == pytest.approx(weights, abs=0.01)
    assert cost.owpdc(*pair).item() == pytest.approx(weights @ (fit - goal) ** 2, rel=0.01)
    assert weights[:6].mean() > 10 * weights[6:205].mean()  # Pose comes first.


@pytest.mark.parametrize("name", ["blend", "pdc", "vdc", "wpdc", "owpdc"])
def test_every_cost_is_least_at_the_goal(cost, pair, name):
    fit, goal = pair
    assert (
        getattr(cost, name)(fit, goal)
        > getattr(cost, name)((fit + goal) / 2, goal)
        > getattr(cost, name)(goal, goal)
        == 0
    )


def test_the_goal_is_the_change_that_the_update_kernel_needs(model, portrait, face):
    passes = Passes(model.face_model, model.architecture, 1, "cpu")
    passes.load([portrait], model.face_model.frontal_start(np.array([[140, 190, 90, 2.5]])))
    buffers = passes.buffers
    buffers.features["project"]()
    state = torch.tensor(buffers.inputs["state"])
    buffers.changes[:, :257] = (
        in_crop(torch.tensor(face.parameters)[None], torch.tensor(buffers.transforms), state, 205) - state
    )
    buffers.update()
    in_image = model.face_model.landmarks.in_image
    assert in_image(buffers.fits[0]) == pytest.approx(in_image(face.parameters), abs=0.01)
