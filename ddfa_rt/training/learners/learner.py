"""The optimiser loop that the cascade and the detector share: parallel gradients, weight averaging, checkpoints."""

import copy
import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from ddfa_rt.training.recipe import Schedule
from ddfa_rt.training.workspace import Workspace

log = logging.getLogger(__name__)
CHECKPOINT_EVERY = 250
AVERAGE_OVER_STEPS = 150

Network = TypeVar("Network", bound=nn.Module)
Loss = Callable[[], tuple[Tensor, dict[str, float]]]
"""Draws a batch, and gives its loss with some figures to report."""


def autocast(device: torch.device) -> torch.autocast:
    """bfloat16 where the hardware has it; emulated, it is slower than float32."""
    return torch.autocast(
        device.type, torch.bfloat16, enabled=device.type == "cuda" or torch.cpu._is_avx512_bf16_supported()
    )


def channels_last(network: Network) -> Network:
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def run_network(network: nn.Module, images: np.ndarray) -> Tensor:
    device = next(network.parameters()).device
    with autocast(device):
        values: Tensor = network(torch.tensor(images, device=device))
    return values


def load_average(workspace: Workspace, name: str, network: Network) -> Network:
    """The network with the averaged weights from that step's checkpoint."""
    network.load_state_dict(torch.load(workspace.require(f"{name}.pt", name), "cpu", weights_only=True)["average"])
    return network.eval()


class Learner:
    """Muon for the hidden layers' matrices and AdamW for the rest. Resumes from `work/<name>.pt`."""

    def __init__(self, workspace: Workspace, name: str, network: nn.Module, schedule: Schedule) -> None:
        self.workspace, self.name, self.network, self.schedule = workspace, name, network, schedule
        self.step = 0
        self.average = copy.deepcopy(network).eval().requires_grad_(False)
        named = dict(network.named_parameters())
        self._parameters = list(named.values())
        self._flat = [_as_matrix(parameter.detach()) for parameter in self._parameters]
        hidden = [flat.ndim == 2 and "head" not in key for key, flat in zip(named, self._flat, strict=True)]
        self._optimisers = (
            torch.optim.Muon(
                [f for f, h in zip(self._flat, hidden, strict=True) if h],
                weight_decay=schedule.weight_decay,
                momentum=0.9,
                ns_steps=4,
                adjust_lr_fn="match_rms_adamw",
            ),
            torch.optim.AdamW(
                [f for f, h in zip(self._flat, hidden, strict=True) if not h],
                betas=(0.9, 0.98),
                weight_decay=0.01,
                fused=True,
            ),
        )
        if (workspace.work / f"{name}.pt").exists():
            saved = torch.load(workspace.work / f"{name}.pt", self._parameters[0].device, weights_only=True)
            self.step = saved["step"]
            network.load_state_dict(saved["network"])
            self.average.load_state_dict(saved["average"])
            if saved["parameter_count"] == len(named):  # Parting the stages starts the optimisers afresh.
                for optimiser, state in zip(self._optimisers, saved["optimisers"], strict=True):
                    optimiser.load_state_dict(state)

    def train(self, losses: Sequence[Loss], until_step: int, deadline: float) -> bool:
        """Step on the mean gradient of the losses, each in its own thread. False if the deadline came first."""

        def gradients(loss: Loss) -> tuple[tuple[Tensor, ...], dict[str, float]]:
            torch.set_num_threads(1)  # These networks are too small to split one batch over cores.
            value, figures = loss()
            return torch.autograd.grad(value / len(losses), self._parameters), figures

        history: list[dict[str, float]] = []
        bar = tqdm(desc=self.name, total=self.schedule.steps, initial=self.step, unit="step", disable=None, leave=False)
        with ThreadPoolExecutor(len(losses)) as pool, bar:
            while self.step < until_step and time.monotonic() < deadline:
                parts, figures = zip(*pool.map(gradients, losses), strict=True)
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
        if torch.nn.utils.clip_grad_norm_(self._flat, 50).isfinite():
            for optimiser in self._optimisers:
                optimiser.param_groups[0]["lr"] = self.schedule.rate(self.step)
                optimiser.step()
        self.step += 1
        share = max(1 / AVERAGE_OVER_STEPS, min(10 / self.step, 1))
        for mean, value in zip(
            [*self.average.parameters(), *self.average.buffers()],
            [*self._parameters, *self.network.buffers()],
            strict=True,
        ):
            if mean.is_floating_point():
                mean.lerp_(value, share)


def _as_matrix(tensor: Tensor) -> Tensor:
    """A channels-last convolution's weights as a matrix over the same memory."""
    return tensor.permute(0, 2, 3, 1).flatten(1) if tensor.ndim == 4 else tensor
