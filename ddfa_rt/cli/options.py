"""The command-line options that `track` and `align` share."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

Csv = Annotated[
    str | None, Option("--csv", metavar="FILE", help="A table with OpenFace's columns; - for standard output.")
]
Jsonl = Annotated[str | None, Option("--jsonl", metavar="FILE", help="JSON Lines; - for standard output.")]
Styles = Annotated[
    str, Option("--style", help="Any of landmarks, wireframe, mesh, axes, pncc, depth, joined by commas.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist. Inputs are never replaced.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Model = Annotated[Path | None, Option(metavar="FOLDER", help="A model of your own.")]
MaxFaces = Annotated[int, Option(help="The most faces in one frame.")]
MinConfidence = Annotated[float, Option(help="Below this a face is dropped.")]
MinFaceSize = Annotated[float | None, Option(help="The smallest face, as a share of the frame's shorter side.")]
Region = Annotated[str | None, Option(metavar="X0,Y0,X1,Y1", help="Only faces in this box, in pixels.")]
Detector = Annotated[str, Option(help="default or mediapipe.")]
Init = Annotated[str | None, Option(help="The cascade's start: box, nose or nose-width.")]
Refine = Annotated[bool, Option("--refine", help="Sharpen the 2D landmarks.")]
Stages = Annotated[int | None, Option(help="Run only this many stages.")]
Threads = Annotated[int, Option(help="Threads for the networks.")]
Fov = Annotated[float | None, Option(metavar="DEGREES", help="The camera's horizontal field of view.")]
FaceWidth = Annotated[float | None, Option(help="The real width of the face in front of the ears, for true distances.")]
DEFAULT_STYLES = "wireframe,axes"
_PASSED_ON = (
    "device",
    "model",
    "max_faces",
    "min_confidence",
    "min_face_size",
    "detector",
    "init",
    "refine",
    "stages",
    "threads",
    "face_width_mm",
)


def engine_options(given: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments for `Tracker` or `Aligner`, from a command's own."""
    from ddfa_rt.camera import Camera

    options = {name: given[name] for name in _PASSED_ON if given[name] is not None}
    if given["region"] is not None:
        options["region"] = numbers(given["region"], "--region", "X0,Y0,X1,Y1")
    if given["fov"] is not None:
        options["camera"] = Camera(fov_deg=given["fov"])
    return options


def numbers(text: str, option: str, form: str) -> Any:
    """Whole numbers laid out as in the form, such as "640x480" for "WxH"."""
    parts = re.split(r"\s*[,x]\s*", text.strip().lower())
    if len(parts) != len(re.split("[,x]", form)) or not all(part.isdecimal() for part in parts):
        raise ValueError(f"{option} is {text!r}; expected {form} in whole pixels.")
    return tuple(map(int, parts))


def identities(files: Iterable[Path]) -> set[tuple[int, int]]:
    """What stays the same under any of a file's names."""
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in files)}


def check_outputs(outputs: Iterable[Path | str | None], inputs: set[tuple[int, int]], overwrite: bool) -> None:
    """Refuse, before any work, an output that is an input, another output, or a file that may not be replaced."""
    written = set()
    for name in filter(None, outputs):
        path = Path(name)
        if path.resolve() in written:
            raise ValueError(f"{name} is named for two outputs.")
        written.add(path.resolve())
        if name != "-" and path.is_file():
            if identities([path]) <= inputs:
                raise ValueError(f"{name} is an input, and is never replaced. Choose another name.")
            if not overwrite:
                raise FileExistsError(f"{name} exists. Choose another name, or add --overwrite.")
