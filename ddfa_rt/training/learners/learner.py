"""The optimiser loop that every network shares: parallel gradients, weight averaging, checkpoints."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.training.learners.settings import Schedule
from ddfa_rt.training.run import Run
from ddfa_rt.training.workspace import Workspace

log = logging.getLogger(__name__)
CHECKPOINT_EVERY = 250
_thread = threading.local()

Network = TypeVar("Network", bound=nn.Module)
Loss = Callable[[], tuple[Tensor, dict[str, float]]]
"""Draws a shard of a batch, and gives its loss with some figures to report."""


def autocast(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    return torch.autocast(
        device.type, torch.bfloat16, enabled=device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    )


def thread_pool(workers: int) -> ThreadPoolExecutor:
    """These networks are too small to split one batch over cores."""
    return ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(1,))


def channels_last(network: Network) -> Network:
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def run_network(network: nn.Module, images: np.ndarray | Tensor) -> Tensor:
    device = next(network.parameters()).device
    with autocast(device):
        values: Tensor = network(images if isinstance(images, Tensor) else torch.tensor(images, device=device))
    return values


def load_average(workspace: Workspace, name: str, network: Network) -> Network:
    """The network with the averaged weights from that step's checkpoint."""
    network.load_state_dict(torch.load(workspace.require(f"{name}.pt", name), "cpu", weights_only=True)["average"])
    return network.eval()


def load_base(base: ModelFolder, name: str, network: Network) -> Network:
    """The network with a model's weights of that name."""
    weights = base.weights(name)
    network.load_state_dict({key: torch.tensor(weights[key]) for key in network.state_dict()})
    return network


def starting_from_base(run: Run, name: str, network: Network) -> Network:
    """The network on the run's device, with the base model's weights if it has a network of that name and size."""
    sizes = [getattr(one.architecture, name, None) for one in (run.base, run.recipe) if one]
    if run.base and sizes[0] == sizes[1]:
        load_base(run.base, name, network)
    return network.to(run.workspace.device)


class Learner:
    """Muon for the hidden layers' matrices and AdamW for the rest. Resumes from `work/<name>.pt`."""

    def __init__(self, workspace: Workspace, name: str, network: nn.Module, schedule: Schedule) -> None:
        self.workspace, self.name, self.network, self.schedule = workspace, name, network, schedule
        self.step = 0
        self._averaging = AveragedModel(network, multi_avg_fn=self._move_average, use_buffers=True)
        self.average: nn.Module = self._averaging.module.eval().requires_grad_(False)
        named = dict(network.named_parameters())
        self._parameters = list(named.values())
        self._flat = [_as_matrix(parameter.detach()) for parameter in self._parameters]
        hidden = [flat.ndim == 2 and "head" not in key for key, flat in zip(named, self._flat, strict=True)]
        self._optimisers = (
            torch.optim.Muon(
                [f for f, h in zip(self._flat, hidden, strict=True) if h],
                weight_decay=schedule.weight_decay,
                momentum=schedule.muon_momentum,
                ns_steps=schedule.muon_iterations,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.AdamW(
                [f for f, h in zip(self._flat, hidden, strict=True) if not h],
                betas=schedule.adam_betas,
                weight_decay=schedule.adam_weight_decay,
                fused=True,
            ),
        )
        if (workspace.work / f"{name}.pt").exists():
            saved = torch.load(workspace.work / f"{name}.pt", self._parameters[0].device, weights_only=True)
            self.step = saved["step"]
            network.load_state_dict(saved["network"])
            self.average.load_state_dict(saved["average"])
            self._averaging.n_averaged.fill_(self.step)
            if saved["parameter_count"] == len(named):  # Parting the stages starts the optimisers afresh.
                for optimiser, state in zip(self._optimisers, saved["optimisers"], strict=True):
                    optimiser.load_state_dict(state)

    def train(self, losses: Sequence[Loss], until_step: int, deadline: float) -> bool:
        """Step on the mean gradient of the losses, one for each shard. False if the deadline came first.

        The weights do not depend on the number of workers, so long as the losses share nothing that they change.
        """

        def gradients(shard: int, loss: Loss) -> tuple[tuple[Tensor, ...], dict[str, float]]:
            _thread.shard = shard
            value, figures = loss()
            return torch.autograd.grad(value / len(losses), self._parameters), figures

        history: list[dict[str, float]] = []
        bar = tqdm(desc=self.name, total=self.schedule.steps, initial=self.step, unit="step", disable=None, leave=False)
        with thread_pool(self.workspace.workers) as pool, bar, _statistics_from_one_shard(self.network):
            while self.step < until_step and time.monotonic() < deadline:
                parts, figures = zip(*pool.map(gradients, range(len(losses)), losses), strict=True)
                self._apply([sum(part[1:], part[0]) for part in zip(*parts, strict=True)])
                history += figures
                bar.update()
                if self.step % CHECKPOINT_EVERY == 0:
                    means = ", ".join(f"{key} {np.nanmean([row[key] for row in history]):.3f}" for key in history[0])
                    log.info("%s step %d of %d: %s", self.name, self.step, self.schedule.steps, means)
                    history = []
                    self.save()
        self.save()
        return self.step >= until_step

    def owes(self, name: str, step: int) -> bool:
        """Whether training stands at this step, and the file that is due there has yet to be saved with that `step`."""
        exists = (self.workspace.work / name).exists()
        return 0 < self.step == step and not (exists and self.workspace.load(name, self.name, ["step"])["step"] == step)

    def save(self) -> None:
        state = {
            "step": self.step,
            "network": self.network.state_dict(),
            "average": self.average.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self._optimisers],
            "parameter_count": len(self._parameters),
        }
        with self.workspace.writing(f"{self.name}.pt") as path:
            torch.save(state, path)

    @torch.no_grad()
    def _apply(self, gradients: list[Tensor]) -> None:
        for flat, gradient in zip(self._flat, gradients, strict=True):
            flat.grad = _as_matrix(gradient).contiguous()
        if torch.nn.utils.clip_grad_norm_(self._flat, self.schedule.largest_gradient).isfinite():
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = self.schedule.rate(self.step)
                optimiser.step()
        self.step += 1
        self._averaging.update_parameters(self.network)

    def _move_average(self, means: Sequence[Tensor], values: Sequence[Tensor], count: Tensor | int) -> None:
        """A young average forgets faster, so that it is not held back by the first weights."""
        share = max(1 / self.schedule.average_over_steps, min(10 / self.step, 1))
        get_ema_multi_avg_fn(1 - share)(means, values, count)


@contextmanager
def _statistics_from_one_shard(network: nn.Module) -> Iterator[None]:
    """Only shard 0 updates the running statistics, which would otherwise depend on the order of the threads."""

    def forward(norm: nn.BatchNorm1d | nn.BatchNorm2d, x: Tensor) -> Tensor:
        if norm.training and getattr(_thread, "shard", 0) > 0:
            return nn.functional.batch_norm(x, None, None, norm.weight, norm.bias, training=True, eps=norm.eps)
        return type(norm).forward(norm, x)

    norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d)]
    for norm in norms:
        vars(norm)["forward"] = partial(forward, norm)
    try:
        yield
    finally:
        for norm in norms:
            del vars(norm)["forward"]


def _as_matrix(tensor: Tensor) -> Tensor:
    """A channels-last convolution's weights as a matrix over the same memory."""
    return tensor.permute(0, 2, 3, 1).flatten(1) if tensor.ndim == 4 else tensor
