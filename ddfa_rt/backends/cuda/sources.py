"""The CUDA kernels' source text."""

from pathlib import Path

FILES = {"project": "parameters.cu", "update": "parameters.cu", "crop": "crop.cu", "pncc": "pncc.cu", "paf": "paf.cu"}
OPTIONS = ("--std=c++17",)
_PACKAGE = Path(__file__).parents[2]


def source(kernel: str) -> str:
    """A wheel has `kernels/` inside the package; a checkout has it beside."""
    folder = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"
    return (folder / FILES[kernel]).read_text(encoding="utf-8")
