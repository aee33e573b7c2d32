"""The recipe's settings for making samples. A share is the chance that a sample gets that treatment."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class CanvasSettings:
    size: int = 192
    mm_per_pixel: float = 1.5
    real_share: float = 0.36
    self_taught_share: float = 0.27  # What is neither this nor real is profiled.
    turned_further_share: float = 0.3  # Of the self-taught.
    yaw_limit_deg: float = 100
    turned_away_deg: tuple[float, float] = (128, 165)
    shut_eyes_share: float = 0.24
    shaded_lids_share: float = 0.3
    new_background_share: float = 0.45
    identity_change: float = 0.5  # In standard deviations.
    # Mean and deviation of the nose's added length: a fit from the front says little of it, and errs short.
    nose_mm: tuple[float, float] = (2.5, 3.0)
    inset_mm: float = 6  # How far in a cheek that was seen edge-on takes its colour from.

    @property
    def face_size(self) -> float:
        """In pixels."""
        return 140 / self.mm_per_pixel


@dataclass(frozen=True)
class CameraSettings:
    uneven_light_share: float = 0.4
    dark_share: float = 0.1
    small_share: float = 0.15
    smeared_share: float = 0.07
    sharpened_share: float = 0.23
    noisy_share: float = 0.4
    compressed_share: float = 0.06


@dataclass(frozen=True)
class SampleSettings:
    canvas: CanvasSettings = CanvasSettings()
    camera: CameraSettings = CameraSettings()
    pool_size: int = 50_000  # Canvases kept for reuse, over all shards. They are most of a run's memory.
    repaint_share: float = 0.12  # Painting costs more than a pass of a network, so a canvas is drawn about eight times.
    no_face_share: float = 0.09
    occluded_share: float = 0.25
    cut_off_share: float = 0.06
    mask_share: float = 0.04
    glasses_share: float = 0.03
    infrared_share: float = 0.04
    tracked_share: float = 0.25  # Start from the last frame's fit, and not from a box.
    careless_share: float = 0.25  # Of the boxes.
    rolled_share: float = 0.12  # Of the boxes: far from upright.
    clip_share: float = 0.1  # Of the fits that the cascade ends on; each starts the next frame of a short clip.
    most_decoys: int = 500
    # Of the samples with no face, each out of those that the one before leaves.
    turned_away_share: float = 0.12
    body_part_share: float = 0.2
    false_alarm_share: float = 0.5
    blank_share: float = 0.05


@dataclass(frozen=True)
class CollageSettings:
    size: int = 128
    whole_photo_share: float = 0.2
    huge_share: float = 0.12
    # Of a collage's four places.
    empty_share: float = 0.2
    face_share: float = 0.68
    occluded_share: float = 0.2
    masked_share: float = 0.15
    rolled_share: float = 0.2
    repaint_share: float = 0.04


@dataclass(frozen=True)
class OccluderSettings:
    """How common each kind is beside the others, and how many sprites are prepared."""

    hand: float = 0.33
    mask: float = 0.12
    sunglasses: float = 0.1
    hair: float = 0.08
    microphone: float = 0.04
    cup: float = 0.025
    phone: float = 0.025
    scene: float = 0.08
    # These hide nothing, so that not every oddity is learned as a cover.
    glasses: float = 0.08
    shadow: float = 0.06
    beard: float = 0.06

    hand_sprites: int = 200
    other_sprites: int = 32  # of each kind


@dataclass(frozen=True)
class ReexpressionSettings:
    shards: int = 26
    sitters_a_shard: int = 1000
    takes_a_sitter: int = 4
    sitter_yaw_limit_deg: float = 42
    # A photo in which only the upper, or only the lower, face is at rest gets a new expression in that half alone.
    upper_only_weight: float = 0.17
    lower_only_weight: float = 0.4
    # Weights for the photos in a folder, such as one of many photos of few people.
    folder_weights: dict[str, float] = field(default_factory=lambda: {"pointing04": 0.15})
    wrinkle_variants: int = 48  # Of each action's furrows, drawn afresh for each shard.
    reshaping: float = 0.35  # Standard deviations of identity by which each sitter is changed.
    whole_face_share: float = 0.36  # One emotion's expression, and not an upper and a lower face drawn apart.
    solo_share: float = 0.12  # One action alone.
    turned_share: float = 0.25  # Turned further, up to `yaw_limit_deg`. The rest get only a small nod and turn.
    yaw_limit_deg: float = 88
    own_eyes_share: float = 0.25  # Keep the photo's eyeballs, if the expression allows it.
    largest_miss_mm: float = 9  # A take that the stages fit worse than this is dropped.


@dataclass(frozen=True)
class CloseSampleSettings:
    real_share: float = 0.5
    covered_share: float = 0.24
    spoiled_share: float = 0.8
    blur: float = 0.6  # The strength of `augment.degrade`'s.
    shaken_share: float = 0.08
    made_up_share: float = 0.08  # Get eye shadow; and as many get lashes.
    infrared_share: float = 0.02
    glare_share: float = 0.1
    stretch: float = 0.035  # The deviation of the stretch and shear that half of the real photos get.
    misfit: float = 0.09  # Added to the stages' own error, in the units of `disturbed`.
    occluders: OccluderSettings = field(default_factory=OccluderSettings)
