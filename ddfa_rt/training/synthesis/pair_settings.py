"""The recipe's settings for pairs of pictures of one person."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PairSettings:
    own_photo_share: float = 0.2  # Of the pictures of someone who has been re-expressed.
    turn_deg: float = 9  # The deviation of a further nod and turn.
    light: float = 0.38  # The deviation of the log of the shading, for a slope of 1.
    backdrop_share: float = 0.6
    mouth_share: float = 0.4  # Of photos: with another's mouth, or a smile would count as part of the person.
    covered_share: float = 0.12
    degraded_share: float = 0.6
    shift_mm: float = 1.5  # The deviations of the crop's place, and of its size and roll.
    zoom: float = 0.025
    variants: int = 1024  # Turns, lights and covers are drawn from this many of each, made once.
