"""Keep OpenCV's windows working beside av.

Their Linux wheels bundle X11 extension libraries under the same names, each tied to its own libxcb. Whichever loads
first serves both, and with av's, `cv2.imshow` hangs for ever, in the caller's code as much as in ours.
"""

import ctypes
import os
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path


def _shared_names() -> list[tuple[Path, Path]]:
    """OpenCV's copy and av's of each library that both bundle."""
    copies = []
    for package, folder in (("cv2", "opencv*.libs"), ("av", "av.libs")):
        spec = find_spec(package)
        found = Path(spec.origin).parents[1].glob(f"{folder}/libxcb-*") if spec and spec.origin else ()
        copies.append({path.name: path for path in found})
    return [(copies[0][name], copies[1][name]) for name in copies[0].keys() & copies[1].keys()]


def load_opencvs_first() -> None:
    """av needs these only to record the screen."""
    with suppress(OSError, ValueError):
        for opencvs, _ in _shared_names():
            if not _loaded(opencvs.name):
                ctypes.CDLL(str(opencvs))


def check_windows_can_open() -> None:
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise OSError("There is no display to open a window on (DISPLAY is not set).")
    if any(_loaded(str(avs)) for _, avs in _shared_names()):
        raise OSError("OpenCV's window would hang, because av was imported first. Import ddfa_rt before av.")


def _loaded(library: str) -> bool:
    try:
        return bool(ctypes.CDLL(library, os.RTLD_NOLOAD))
    except OSError:
        return False
