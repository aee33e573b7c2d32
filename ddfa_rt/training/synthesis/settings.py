"""The recipe's settings for making samples. A share is the chance that a sample gets that treatment."""

from dataclasses import dataclass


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
