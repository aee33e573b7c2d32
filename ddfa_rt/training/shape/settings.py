"""The recipe's settings for the face model."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class FaceModelSettings:
    seed: int = 0  # Its own, so that runs with different seeds share one mesh.
    heads: int = 3000
    adult_age: float = 0.7  # On anny's scale, where 0 is an infant and 1 is old age.
    child_share: float = 0.15
    morph_deviation: float = 0.27
    asymmetry_deviation: float = 0.06
    neck_end_mm: float = 146
    # Shares of anny's travel, so that 1 is a real face's extreme: its lids cross, and its smile is a clown's.
    travel: dict[str, float] = field(default_factory=lambda: {"eyeBlink": 0.8, "mouthSmile": 0.55})
