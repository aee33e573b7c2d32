import math
import time
from functools import partial

import pytest
import torch
from torch import nn

from ddfa_rt.training.learners.learner import Learner
from ddfa_rt.training.learners.settings import Schedule
from ddfa_rt.training.workspace import Workspace

SCHEDULE = Schedule(steps=40, batch_size=16, learning_rate=0.03, warm_up_steps=1, average_over_steps=3)


def new_learner(folder, workers=1):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
    return Learner(Workspace(folder, folder, workers), "toy", network, SCHEDULE)


def loss(network, shard, delay_s=0.0):
    time.sleep(delay_s)
    inputs = torch.randn(8, 3, generator=torch.Generator().manual_seed(shard)) + shard
    return (network(inputs)[:, 0] - inputs[:, 0]).square().mean(), {}


def test_the_order_in_which_shards_finish_changes_nothing(tmp_path):
    states = []
    for name, delays in (("first late", (0.01, 0)), ("second late", (0, 0.01))):
        learner = new_learner(tmp_path / name, workers=2)
        learner.train([partial(loss, learner.network, *shard) for shard in enumerate(delays)], 5, math.inf)
        states.append(learner.average.state_dict())
    torch.testing.assert_close(*states, rtol=0, atol=0)
    assert states[0]["1.running_mean"].any()


def test_the_average_goes_on_from_a_checkpoint(tmp_path):
    learner = new_learner(tmp_path)
    learner.train([partial(loss, learner.network, 0)], 30, math.inf)
    before = learner.average[2].weight.clone()
    resumed = new_learner(tmp_path)
    resumed.train([partial(loss, resumed.network, 1)], 31, math.inf)
    latest = resumed.network[2].weight.detach()
    assert (latest - before).abs().max() > 1e-3
    assert resumed.average[2].weight == pytest.approx(before + (latest - before) / 3, abs=1e-6)
