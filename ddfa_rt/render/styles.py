"""The ways in which a face can be drawn. Quick to import, for the commands."""

from collections.abc import Sequence
from typing import Literal, get_args

Style = Literal["landmarks", "wireframe", "mesh", "axes", "gaze", "number", "pncc", "depth"]
STYLES: tuple[Style, ...] = get_args(Style)
DEFAULT_STYLE: tuple[Style, ...] = ("wireframe", "axes", "gaze", "number")


def checked_styles(style: str | Sequence[str]) -> Sequence[str]:
    names = [style] if isinstance(style, str) else style
    for name in names:
        if name not in STYLES:
            raise ValueError(f"style is {name!r}; expected one of {', '.join(STYLES)}.")
    return names
