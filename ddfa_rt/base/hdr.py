"""HLG and PQ pictures as an ordinary screen shows them."""

import numpy as np

from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.base.jit import kernel

WHITE_NITS = 203  # Paper white in an HDR picture (ITU-R BT.2408).
HLG_PEAK_NITS, HLG_GAMMA = 1000, 1.2
KNEE = 0.7  # Light above this share of white is compressed, so that highlights keep their detail.
SDR_GAMMA = 2.4
STEPS = 4096  # Entries in each table.
BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)

_RAMP = np.linspace(0, 1, STEPS)
# Signal to light, by ITU-R BT.2100.
_PQ_ROOT = _RAMP ** (1 / 78.84375)
_PQ = (np.maximum(_PQ_ROOT - 0.8359375, 0) / (18.8515625 - 18.6875 * _PQ_ROOT)) ** (1 / 0.1593017578125)
_HLG = np.where(_RAMP <= 0.5, _RAMP**2 / 3, (np.exp((_RAMP - 0.55991073) / 0.17883277) + 0.28466892) / 12)
# These are looked up by the square root of light, which leaves enough entries for the shadows.
_PQ_GAIN = np.full(STEPS, 10_000 / WHITE_NITS)
_HLG_GAIN = (_RAMP**2) ** (HLG_GAMMA - 1) * HLG_PEAK_NITS / WHITE_NITS
_LEVELS = np.round(255 * (_RAMP**2) ** (1 / SDR_GAMMA)).astype(np.uint8)


def tone_map(signal: np.ndarray, *, hlg: bool, wide_gamut: bool) -> UInt8Array:
    """(H, W, 3) BGR bytes in BT.709, from (H, W, 3) 16-bit RGB in HLG or else PQ."""
    light, gain = (_HLG, _HLG_GAIN) if hlg else (_PQ, _PQ_GAIN)
    gamut = BT2020_TO_BT709 if wide_gamut else np.eye(3, dtype=np.float32)
    out = np.empty(signal.shape, np.uint8)
    _tone_map(np.ascontiguousarray(signal), light.astype(np.float32), gain.astype(np.float32), gamut, _LEVELS, out)
    return out


@kernel
def _entry(light: float) -> int:
    return int(np.sqrt(min(max(light, 0.0), 1.0)) * (STEPS - 1) + 0.5)


@kernel
def _tone_map(
    signal: np.ndarray,
    light: Float32Array,  # By signal.
    gain: Float32Array,  # By luminance: what makes paper white 1.
    gamut: Float32Array,  # (3, 3)
    levels: UInt8Array,  # By light.
    out: UInt8Array,
) -> None:
    for y in range(signal.shape[0]):
        for x in range(signal.shape[1]):
            r, g, b = light[signal[y, x, 0] >> 4], light[signal[y, x, 1] >> 4], light[signal[y, x, 2] >> 4]
            scale = gain[_entry(0.2627 * r + 0.678 * g + 0.0593 * b)]
            red = scale * (gamut[0, 0] * r + gamut[0, 1] * g + gamut[0, 2] * b)
            green = scale * (gamut[1, 0] * r + gamut[1, 1] * g + gamut[1, 2] * b)
            blue = scale * (gamut[2, 0] * r + gamut[2, 1] * g + gamut[2, 2] * b)
            brightest = max(red, green, blue)
            # One factor for all three keeps the hue.
            dimmed = (1 - (1 - KNEE) ** 2 / (brightest + 1 - 2 * KNEE)) / brightest if brightest > KNEE else 1.0
            out[y, x, 0] = levels[_entry(blue * dimmed)]
            out[y, x, 1] = levels[_entry(green * dimmed)]
            out[y, x, 2] = levels[_entry(red * dimmed)]
