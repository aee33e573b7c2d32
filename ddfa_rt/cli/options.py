"""The command-line options that several commands share."""

import inspect
import re
from collections.abc import Callable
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
DEFAULT_STYLES = "wireframe,axes"

Settings = Callable[..., dict[str, Any]]
"""Its parameters are command-line options, and it gives keyword arguments for `Tracker` or `Aligner`."""


def tracker_settings(
    smoothing: Annotated[float, Option(help="Its strength; 0 for none.")] = 1.0,
    forget_after_s: Annotated[float, Option(help="How long a hidden face keeps its id.")] = 1.5,
) -> dict[str, Any]:
    return dict(locals())


def engine_settings(
    max_faces: Annotated[int, Option(help="The most faces in one frame.")] = 8,
    min_confidence: Annotated[float, Option(help="Below this a face is dropped.")] = 0.5,
    min_face_size: Annotated[
        float | None, Option(help="The smallest face, as a share of the frame's shorter side.")
    ] = None,
    region: Annotated[str | None, Option(metavar="X0,Y0,X1,Y1", help="Only faces in this box, in pixels.")] = None,
    fov: Annotated[float | None, Option(metavar="DEGREES", help="The camera's horizontal field of view.")] = None,
    face_width_mm: Annotated[
        float | None, Option(help="The real width of the face in front of the ears, for true distances.")
    ] = None,
    detector: Annotated[str, Option(help="default or mediapipe.")] = "default",
    init: Annotated[str, Option(help="The cascade's start: box, nose or nose-width.")] = "box",
    refine: Annotated[bool, Option("--refine", help="Sharpen the 2D landmarks.")] = False,
    stages: Annotated[int | None, Option(help="Run only this many stages.")] = None,
    model: Model = None,
    device: Device = "auto",
    threads: Annotated[int, Option(help="Threads for the networks.")] = 1,
) -> dict[str, Any]:
    settings = dict(locals())
    from ddfa_rt.camera import Camera

    settings["region"] = None if region is None else numbers(region, "--region", "X0,Y0,X1,Y1")
    settings["camera"] = None if fov is None else Camera(fov_deg=fov)
    settings["model"] = model and model.absolute()
    return {name: value for name, value in settings.items() if value is not None and name != "fov"}


def with_settings(*groups: Settings) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these groups' options too. Its first parameter takes what they return, merged."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        shared = {group: inspect.signature(group).parameters for group in groups}

        def run(**given: Any) -> None:
            settings: dict[str, Any] = {}
            for group, names in shared.items():
                settings |= group(**{name: given.pop(name) for name in names})
            command(settings, **given)

        _, *parameters = inspect.signature(command).parameters.values()
        parameters += [parameter for group in shared.values() for parameter in group.values()]
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def numbers(text: str, option: str, form: str) -> Any:
    """Whole numbers laid out as in the form, such as "640x480" for "WxH"."""
    parts = re.split(r"\s*[,x]\s*", text.strip().lower())
    if len(parts) != len(re.split("[,x]", form)) or not all(part.isdecimal() for part in parts):
        raise ValueError(f"{option} is {text!r}; expected {form} in whole pixels.")
    return tuple(map(int, parts))
