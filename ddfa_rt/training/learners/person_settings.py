"""The recipe's settings for the descriptor behind `Face.person`."""

from dataclasses import dataclass, field

from ddfa_rt.training.learners.settings import Schedule
from ddfa_rt.training.synthesis.pair_settings import PairSettings


@dataclass(frozen=True)
class DiscriminantSettings:
    sitters: int = 1200  # The most re-expressed people.
    others: int = 3000  # The most other photos.
    studio_repeats: int = 3
    takes_a_sitter: int = 6
    pairs_weight: float = 0.3  # How much the pairs' variation counts, beside the takes' and the known people's.
    total_weight: float = 0.1
    ridge: float = 0.3  # As a share of the mean variance.


@dataclass(frozen=True)
class PersonSettings:
    # Its batch counts pairs. One shard, since a batch's pairs are each other's strangers.
    schedule: Schedule = field(
        default=Schedule(steps=3_750, batch_size=96, learning_rate=4e-3, weight_decay=0.05, shards=1)
    )
    pairs: PairSettings = field(default_factory=PairSettings)
    temperature: float = 0.08
    reexpressed_share: float = 0.45  # Of a batch. Few people are re-expressed, but only they show large turns.
    group: int = 6  # A batch is groups of this many, drawn from the `look_alikes` nearest to one person.
    look_alikes: int = 40
    # The convolutions learn from neither of these. Part of each shapes the discriminant, and the rest the thresholds.
    studio_folder: str = "portraits"  # Each photo of another person, all in like light and pose.
    people_table: str = "pointing04/poses.csv"  # With a `file` and a `person` column: many photos of few people.
    discriminant: DiscriminantSettings = field(default_factory=DiscriminantSettings)
    # The shares of pairs of strangers that may keep a track's id, and that may be taken for one person.
    false_matches: tuple[float, ...] = (0.01, 0.0001)
