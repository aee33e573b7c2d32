"""Optional dependencies."""

import importlib
from typing import Any


def require(module: str, extra: str) -> Any:
    """Import a module, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. Install ddfa-rt with its [{extra}] extra.", name=error.name
        ) from None


def opencv() -> Any:
    """OpenCV, which only windows and cameras need. Its Linux build fails to load on a server without libGL."""
    try:
        return importlib.import_module("cv2")
    except ImportError as error:
        raise ImportError(
            f"Cameras and windows need OpenCV, which did not load ({error}). "
            "On Debian, install libgl1 and libglib2.0-0."
        ) from None
