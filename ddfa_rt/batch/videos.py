"""Find the videos under a folder."""

import os
from pathlib import Path

SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".f4v", ".ogv"),
    *(".mpg", ".mpeg", ".m2v", ".vob", ".mod", ".tod", ".ts", ".mts", ".m2ts", ".mxf", ".dv", ".rm", ".rmvb", ".nut"),
    *(".gif", ".mjpeg", ".mjpg", ".h264", ".264", ".h265", ".hevc", ".ivf", ".y4m"),
}


def find_videos(folder: Path) -> tuple[list[Path], list[Path], dict[Path, str]]:
    """Relative to the folder: the videos, the other files, and why some folders could not be read.

    Hidden names are left out. Links are followed, except back into a folder above them.
    """
    videos, others, unreadable = list[Path](), list[Path](), dict[Path, str]()

    outside = folder.resolve().parents

    def note(error: OSError) -> None:
        unreadable[Path(error.filename).relative_to(folder)] = f"It cannot be read: {error.strerror}."

    for root, folders, files in os.walk(folder, onerror=note, followlinks=True):
        here = Path(root).relative_to(folder)
        above = {(folder / parent).resolve() for parent in (here, *here.parents)}.union(outside)
        folders[:] = [name for name in folders if name[0] != "." and Path(root, name).resolve() not in above]
        for path in (here / name for name in files if name[0] != "."):
            (videos if path.suffix.lower() in SUFFIXES else others).append(path)
    return sorted(videos), others, unreadable
