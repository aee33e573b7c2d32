"""The CUDA kernels' source text, after a preamble of the constants that they share with their numba twins."""

from functools import cache
from numbers import Integral
from pathlib import Path

from ddfa_rt.backends.buffers import RECORD_SIZE
from ddfa_rt.backends.cpu import close_look, crop, eyes, parameters, pncc
from ddfa_rt.backends.protocol import Tile
from ddfa_rt.morphable import bending, layout
from ddfa_rt.networks import architecture

FILES = {
    **{name: f"{name}.cu" for name in ("crop", "pncc", "paf", "shrink", "aim", "bend")},
    **dict.fromkeys(("project", "update"), "parameters.cu"),
    "update_eyes": "eyes.cu",
    "update_close_look": "close_look.cu",
    "place": "points.cu",
}
OPTIONS = ("--std=c++17",)
_SHARED = {
    layout: ("FIT_SIZE", "CHANGE_SIZE", "PARAMETER_COUNT", "CONFIDENCE", "JAW_POINTS"),
    bending: ("PINS", "BENDING_STEP"),
    architecture: ("INPUT_ZERO", "INPUT_SCALE", "STACK_CHANNELS", "READING_SIZE"),
    crop: ("SHARED_ROWS", "VARIANCE_FLOOR"),
    pncc: ("INSIDE_CROP",),
    parameters: ("IDENTITY_LIMIT",),
    eyes: ("BLINK", "DOWN", "IN", "OUT", "UP", "SQUINT", "WIDE", "HIDING", "HIDDEN", "READINGS"),
    close_look: (
        *("READ_GAZE", "READ_POINTS", "READ_RADIUS", "READ_COVER", "LOOK_DOWN", "LOOK_IN", "LOOK_OUT", "LOOK_UP"),
        *("RIGID", "FAINT", "FULL", "COVERING", "COVERED", "TOUCHING_MM", "APART_MM"),
        *("FRONTAL", "SIDEWAYS", "SIDEWAYS_SHARE"),
    ),
}
CONSTANTS: dict[str, float] = {
    **{f"FIRST_{name.upper()}": part.start for name, part in layout.PARTS.items()},
    **{f"{name.upper()}_COUNT": size for name, size in layout.PART_SIZES.items()},
    **{name: getattr(module, name) for module, names in _SHARED.items() for name in names},
    "RECORD_SIZE": RECORD_SIZE,
    "TILE_SIZE": len(Tile._fields),
    "MOST_THREADS": 1024,
}
PREAMBLE = "".join(
    f"[[maybe_unused]] constexpr {'int' if isinstance(value, Integral) else 'float'} {name} = {value};\n"
    for name, value in CONSTANTS.items()
)
_PACKAGE = Path(__file__).parents[2]


@cache
def source(kernel: str) -> str:
    """A wheel has `kernels/` inside the package; a checkout has it beside."""
    folder = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
    return f'{PREAMBLE}#line 1 "{FILES[kernel]}"\n' + (folder / FILES[kernel]).read_text(encoding="utf-8")
