"""Every setting of a training run."""

from dataclasses import dataclass, field, replace
from typing import Literal

from ddfa_rt.networks.architecture import Architecture

# The detector needs the cascade's labels of real profiles, and the cascade needs the detector's false alarms.
STEPS = ("label", "face-model", "fit", "warm-up", "detector", "cascade", "eyes", "refiner", "nose", "export")
FINE_TUNING_STEPS = ("label", "fit", "cascade", "export")

CostName = Literal["blend", "pdc", "vdc", "wpdc", "owpdc"]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int  # For each worker.
    learning_rate: float = 2.5e-3
    weight_decay: float = 0.08
    warm_up_steps: int = 100
    decay_from: float = 0.25  # The share of the steps after which the rate falls linearly to 0.

    def rate(self, step: int) -> float:
        decay = (1 - step / self.steps) / (1 - self.decay_from)
        return self.learning_rate * min((step + 1) / self.warm_up_steps, 1, decay)


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = field(default_factory=Architecture)
    cascade: Schedule = Schedule(steps=24_000, batch_size=80)
    detector: Schedule = Schedule(steps=6_000, batch_size=24, learning_rate=5e-3, weight_decay=0.03)
    eyes: Schedule = Schedule(steps=12_000, batch_size=64, learning_rate=4e-3, weight_decay=0.05)
    refiner: Schedule = Schedule(steps=3_000, batch_size=64)
    nose: Schedule = Schedule(steps=3_000, batch_size=48, learning_rate=4e-3)
    cost: CostName = "blend"
    regenerated_share: float = 0.0  # Of a later stage's starts; the rest are the fits that the stage before just made.
    blanked: tuple[Literal["pncc", "paf"], ...] = ()  # Features that the stages are denied, for ablations.
    # The stages start with one set of weights, which learns from all their passes, and part at this share of the steps.
    part_stages_at: float = 0.5
    self_label_at: tuple[float, ...] = (0.1, 0.16, 0.26, 0.4, 0.5, 0.8)
    detector_at: float = 0.1  # The share of the cascade's steps that is its warm-up.
    workers: int = 2
    device: str = "cpu"
    fine_tunes: bool = False

    def for_fine_tuning(self, architecture: Architecture) -> "Recipe":
        """Few and gentle steps from a finished model, so that it keeps what a small folder cannot teach."""
        gentle = Schedule(steps=300, batch_size=48, learning_rate=1e-4, weight_decay=0, warm_up_steps=20)
        return replace(
            self, architecture=architecture, cascade=gentle, part_stages_at=0, self_label_at=(), fine_tunes=True
        )
