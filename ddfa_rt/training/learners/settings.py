"""The recipe's settings for each network. They are read where torch is not installed, so they stand apart."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from ddfa_rt.training.labels.settings import RealLabelSettings
from ddfa_rt.training.learners import CostName
from ddfa_rt.training.synthesis.settings import CloseSampleSettings, CollageSettings


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float = 2.5e-3
    weight_decay: float = 0.08
    warm_up_steps: int = 100
    decay_from: float = 0.25  # The share of the steps after which the rate falls linearly to 0.
    # A batch is made in this many parts, each with its own random numbers and normalisation. Workers share them out.
    shards: int = 2
    average_over_steps: int = 150
    largest_gradient: float = 50
    muon_momentum: float = 0.9
    muon_iterations: int = 4
    adam_betas: tuple[float, float] = (0.9, 0.98)
    adam_weight_decay: float = 0.01

    def __post_init__(self) -> None:
        if min(self.steps, self.shards, self.warm_up_steps, self.average_over_steps) < 1 or self.decay_from >= 1:
            raise ValueError("A schedule's counts of steps and shards must be at least 1, and its decay_from under 1.")
        if self.batch_size % self.shards or self.shard_size < 2:
            raise ValueError(f"A batch of {self.batch_size} does not make {self.shards} equal shards of 2 or more.")

    @property
    def shard_size(self) -> int:
        return self.batch_size // self.shards

    def rate(self, step: int) -> float:
        decay = (1 - step / self.steps) / (1 - self.decay_from)
        return self.learning_rate * min((step + 1) / self.warm_up_steps, 1, decay)


@dataclass(frozen=True)
class CostSettings:
    name: CostName = "blend"
    extra_points: int = 38  # Anchors that are measured beside the landmarks.
    out_of_reach_mm: float = 75  # A start this far off shows too little of the face to learn from.
    reachable_sizes: tuple[float, float] = (0.35, 2.5)
    confident_within_mm: float = 17
    confidence_softness_mm: float = 3
    face_weight: float = 1.5
    no_face_weight: float = 5  # Images with no face are rare in a batch, and not in the world.
    owpdc_penalty: float = 0.17
    paper_cost_size: float = 6  # The paper's costs differ a thousandfold, so each is scaled to the blend's size.
    # The terms of the blend.
    depth_weight: float = 0.4
    hopeless_mm: float = 12  # Larger errors count less, so that a few cannot drown the fine corrections.
    inner_weight: float = 0.3
    gap_weight: float = 0.6
    expression_weight: float = 6
    blink_weight: float = 2
    identity_weight: float = 0.3

    def __post_init__(self) -> None:
        if self.name not in get_args(CostName):
            raise ValueError(f"The cost is {self.name!r}; expected one of {', '.join(get_args(CostName))}.")


@dataclass(frozen=True)
class SelfLabelSettings:
    views: int = 4
    jolt: float = 0.4
    spread_limit_mm: float = 3.2
    least_confidence: float = 0.8
    sure_confidence: float = 0.9  # No other start is tried after a fit as sure as this.
    # Where to look in a photo that the teacher missed, as the centre and side of a square in shares of its size.
    guesses: tuple[tuple[float, ...], ...] = ((0.5, 0.55, 0.75), (0.5, 0.5, 0.42), (0.38, 0.5, 0.42), (0.62, 0.5, 0.42))
    open_and_shut_blink: tuple[float, float] = (0.08, 0.8)


@dataclass(frozen=True)
class CascadeSettings:
    """A setting that ends in `_at` is a share of the steps."""

    schedule: Schedule = Schedule(steps=24_000, batch_size=160)
    cost: CostSettings = CostSettings()
    blanked: tuple[Literal["pncc", "paf"], ...] = ()  # Features that the stages are denied, for ablations.
    detector_at: float = 0.1  # The end of the warm-up.
    part_stages_at: float = 0.5  # Until then the stages have one set of weights, which learns from all their passes.
    self_label_at: tuple[float, ...] = (0.1, 0.16, 0.26, 0.4, 0.5, 0.8)
    keeps_normalisation: bool = False  # For fine-tuning, where a few photos must not reset it.
    least_forgetting: float = 0.4
    decoy_confidence: float = 0.3
    jolted_share: float = 0.15  # A stage errs more on new faces than on these, so the next is shown some larger errors.
    jolt: float = 0.6
    regenerated_share: float = 0.0  # Of a later stage's starts; the rest are the fits that the stage before just made.
    regenerate_at: tuple[float, ...] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
    regeneration_faces: int = 480
    regeneration_neighbours: int = 12


@dataclass(frozen=True)
class DetectorSettings:
    schedule: Schedule = Schedule(steps=6_000, batch_size=48, learning_rate=5e-3, weight_decay=0.03)
    collage: CollageSettings = field(default_factory=CollageSettings)
    first_logit: float = -3
    score_weight: float = 0.5
    place_weights: tuple[float, ...] = (0.05, 0.05, 0.15, 0.03, 0.03)  # x, y, size, and the roll's cosine and sine.
    mine_at: tuple[float, ...] = (0.3, 0.6)  # Shares of the steps at which false alarms are gathered.
    mining_zooms: tuple[float, ...] = (1.3, 0.7, 0.35)
    false_alarm_score: float = 0.2
    false_alarms_a_view: int = 2
    most_false_alarms: int = 8_000


@dataclass(frozen=True)
class CloseLookLoss:
    """The weight of each part. Distances count in millimetres."""

    expression: float = 14
    blink: float = 4  # Among the blendshapes, where the others have 1.
    teacher: float = 3  # Of copying the teacher's own blendshapes, through a head that does not ship.
    gaze: float = 9
    points: float = 1.5
    brows_and_nose: float = 0.35  # Among the points, where the lids, irises and lips have 1.
    reexpressed_points: float = 0.6  # Against a real photo's.
    gaps: float = 0.35  # Between the lids, and between the lips.
    width: float = 0.05  # Of the mouth.
    radius: float = 0.02
    cover: float = 3


@dataclass(frozen=True)
class LeakageSettings:
    yaw_limit_deg: float = 32
    most_doubt_mm: float = 3
    take_shards: int = 12
    ridge: float = 0.002


@dataclass(frozen=True)
class CloseLookSettings:
    schedule: Schedule = Schedule(steps=22_000, batch_size=128, learning_rate=2.5e-3, weight_decay=0.05)
    relabel_at: tuple[float, ...] = (0.1, 0.2, 0.45, 0.75)  # The shares of the steps at which it relabels the photos.
    translation_steps: int = 4_000
    labels: RealLabelSettings = field(default_factory=RealLabelSettings)
    samples: CloseSampleSettings = field(default_factory=CloseSampleSettings)
    loss: CloseLookLoss = field(default_factory=CloseLookLoss)
    leakage: LeakageSettings = field(default_factory=LeakageSettings)
    # Photos seldom show the rarer actions, so it learns to read those faintly. On export each logit is raised until
    # either limit is met, or lowered to meet the second. A limit is a share of photos, and the value that they may
    # read over.
    strongest: tuple[float, float] = (0.002, 0.85)  # Of all the photos.
    resting_alarms: tuple[float, float] = (0.04, 0.2)  # Of the resting ones.
    most_lift: float = 1.2


@dataclass(frozen=True)
class RefinerSettings:
    schedule: Schedule = Schedule(steps=3_000, batch_size=128)
    # The cascade fits the photos that it learned from better than new ones, so its fits are made a little worse.
    jolt: float = 0.04
    identity_jolt: float = 0.15
    degraded_share: float = 0.5


@dataclass(frozen=True)
class NoseSettings:
    schedule: Schedule = Schedule(steps=3_000, batch_size=96, learning_rate=4e-3)
    views: int = 3  # Of each degraded canvas, which costs more to make than to learn from.
    repaint_share: float = 0.03
    misplacement: float = 0.07  # The nose finder's error, in nose sizes.
    class_softness_deg: float = 5
    place_weight: float = 10


@dataclass(frozen=True)
class CalibrationSettings:
    samples: int = 128
    kept_share: float = 0.99998  # Of a layer's activations; the rest saturate in int8.


@dataclass(frozen=True)
class BoxTrialSettings:
    photos: int = 1200  # Each folder gives as many as any other.
    boxes_a_photo: int = 3
    farthest: float = 1.0  # A box is moved by up to this many face sizes each way.
    right_within: float = 0.12  # The landmarks' mean distance from the truth, in face sizes.
    least_confidence: float = 0.95  # Of the fit that counts as the truth.
