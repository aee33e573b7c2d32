"""The command-line options that several commands share."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ddfa_rt.fitting import options as defaults
from ddfa_rt.render.styles import DEFAULT_STYLE, STYLES

Csv = Annotated[
    str | None, Option("--csv", metavar="FILE", help="A table with OpenFace's columns; - for standard output.")
]
Jsonl = Annotated[str | None, Option("--jsonl", metavar="FILE", help="JSON Lines; - for standard output.")]
Styles = Annotated[str, Option("--style", help=f"Any of {', '.join(STYLES)}, joined by commas.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist. Inputs are never replaced.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or cuda:N.")]
Model = Annotated[Path | None, Option(metavar="FOLDER", help="A model of your own.")]
Neutral = Annotated[bool, Option("--neutral", help="Give pose and expression relative to each person's first second.")]
MinFaceSize = Annotated[float, Option(help="The smallest face, as a share of the frame's shorter side.")]
DEFAULT_STYLES = ",".join(DEFAULT_STYLE)

Settings = Callable[..., dict[str, Any]]
"""Its parameters are command-line options, and it gives keyword arguments for `Tracker` or `Aligner`."""


def tracker_settings(
    smoothing: Annotated[float, Option(help="Its strength; 0 for none.")] = defaults.SMOOTHING,
    forget_after_s: Annotated[float, Option(help="How long a hidden face keeps its id.")] = defaults.FORGET_AFTER_S,
    min_face_size: MinFaceSize = defaults.MIN_FACE_SIZE_IN_VIDEO,
) -> dict[str, Any]:
    return dict(locals())


def aligner_settings(min_face_size: MinFaceSize = defaults.MIN_FACE_SIZE_IN_PHOTOS) -> dict[str, Any]:
    return dict(locals())


def fitting_settings(
    max_faces: Annotated[int, Option(help="The most faces in one frame.")] = defaults.MAX_FACES,
    min_confidence: Annotated[float, Option(help="Below this a face is dropped.")] = defaults.MIN_CONFIDENCE,
    region: Annotated[str | None, Option(metavar="X0,Y0,X1,Y1", help="Only faces in this box, in pixels.")] = None,
    fov: Annotated[float | None, Option(metavar="DEGREES", help="The camera's horizontal field of view.")] = None,
    face_width_mm: Annotated[
        float | None, Option(help="The real width of the face in front of the ears, for true distances.")
    ] = None,
    detector: Annotated[str, Option(help="default or mediapipe.")] = defaults.DETECTOR,
    init: Annotated[str, Option(help="The cascade's start: box, nose or nose-width.")] = defaults.INIT,
    refine: Annotated[bool, Option("--refine", help="Sharpen the 2D landmarks.")] = False,
    stages: Annotated[int | None, Option(help="Run only this many stages.")] = None,
    model: Model = None,
    device: Device = defaults.DEVICE,
    threads: Annotated[int, Option(help="Threads for the networks.")] = defaults.THREADS,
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
