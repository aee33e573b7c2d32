"""The CUDA kernels' source text."""

from functools import cache
from pathlib import Path

FILES = {
    **{name: f"{name}.cu" for name in ("crop", "pncc", "paf", "shrink")},
    **dict.fromkeys(("project", "update"), "parameters.cu"),
    **dict.fromkeys(("locate_eyes", "update_eyes"), "eyes.cu"),
    "place": "points.cu",
}
OPTIONS = ("--std=c++17",)
_PACKAGE = Path(__file__).parents[2]


@cache
def source(kernel: str) -> str:
    """A wheel has `kernels/` inside the package; a checkout has it beside."""
    folder = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
    return (folder / FILES[kernel]).read_text(encoding="utf-8")
