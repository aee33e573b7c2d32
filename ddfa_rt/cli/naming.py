"""What `align` calls the files that it makes for each photo."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ddfa_rt.base.pending import fitting_name


def is_folder(target: str) -> bool:
    """Whether an output's name means a folder. A file's suffix starts with a letter, so `out_v1.2` is one."""
    return target.endswith(("/", os.sep)) or Path(target).is_dir() or not Path(target).suffix[1:2].isalpha()


def find_photos(sources: Sequence[Path], targets: Sequence[str]) -> dict[Path, Path]:
    """Each photo once, and its place within an output folder: its path below the source that it was found in.

    Where two would have one place, all get their path below the folder that they share. Output folders inside a
    source are passed over, since they hold an earlier run's pictures.
    """
    from ddfa_rt.io.photos import photos_under

    outputs = {Path(target).resolve() for target in targets}
    found: dict[Path, tuple[Path, Path]] = {}
    for source in sources:
        if not source.exists():
            raise FileNotFoundError(f"{source} does not exist.")
        folder, photos = (source, photos_under(source)) if source.is_dir() else (source.parent, [source])
        for photo in photos:
            place = photo.relative_to(folder)
            if outputs.isdisjoint((folder / below).resolve() for below in place.parents[:-1]):
                found.setdefault(Path(os.path.normpath(photo.absolute())), (photo, place))
    if not found:
        raise FileNotFoundError("The only photos are inside the output folder. Choose another for the outputs.")
    places = dict(found.values())
    if len({str(place).casefold() for place in places.values()}) < len(places):
        shared = os.path.commonpath(list(found))
        return {photo: path.relative_to(shared) for path, (photo, _) in found.items()}
    return places


def output_names(target: str | None, places: Collection[Path], suffixes: set[str], usual: str) -> list[Path]:
    """An output for each photo. In a folder the photo's whole name is kept, so that a.jpg and a.png do not collide."""
    if target is None:
        return []
    if is_folder(target):
        return [Path(target, place.parent, fitting_name(place.name, usual)) for place in places]
    if Path(target).suffix.lower() not in suffixes:
        raise ValueError(f"{target} must end in one of {', '.join(sorted(suffixes))}, or in / for a folder.")
    if len(places) > 1:
        raise ValueError(f"{target} is one file, but there are {len(places)} photos. Name a folder.")
    return [Path(target)]


def further_mesh(first: Path, number: int) -> Path:
    """The name for a photo's face of this number."""
    return first.with_name(fitting_name(first.stem, f"-{number}{first.suffix}")) if number else first
