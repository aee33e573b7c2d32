"""Every setting of a training run."""

from dataclasses import dataclass, field

from ddfa_rt.architecture import Architecture

# The detector needs the cascade's labels of real profiles, and the cascade needs the detector's false alarms.
STEPS = ("label", "face-model", "fit", "warm-up", "detector", "cascade", "export")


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
    cascade: Schedule = Schedule(steps=15_000, batch_size=80)
    detector: Schedule = Schedule(steps=6_000, batch_size=24, learning_rate=5e-3, weight_decay=0.03)
    # The stages start with one set of weights, which learns from all their passes, and part at this share of the steps.
    part_stages_at: float = 0.8
    self_label_at: tuple[float, ...] = (0.16, 0.32, 0.55, 0.8)
    detector_at: float = 0.16  # The share of the cascade's steps that is its warm-up.
    workers: int = 2
    device: str = "cpu"
