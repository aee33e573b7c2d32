"""`ddfa-rt track`."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any, cast
from urllib.parse import urlsplit

import typer
from typer import Argument, Option

from ddfa_rt.cli import options as shared
from ddfa_rt.cli import resolve_source
from ddfa_rt.cli.overwriting import check_tables, identities
from ddfa_rt.cli.signals import interruption
from ddfa_rt.io import TIMEOUT_S

SO_FAR = "The outputs hold the frames so far."


@shared.with_settings(shared.tracker_settings, shared.fitting_settings)
def track(
    settings: dict[str, Any],
    source: Annotated[
        str, Argument(help="A video, a folder of frames, a URL, a camera's index, camera:NAME, or 'sample'.")
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The overlay, as .mp4, .mov or .mkv.")
    ] = None,
    csv: shared.Csv = None,
    jsonl: shared.Jsonl = None,
    events: Annotated[
        str | None,
        Option(metavar="FILE", help="A CSV of blinks, yawns, smiles, nods and shakes; - for standard output."),
    ] = None,
    people: Annotated[
        str | None, Option(metavar="FILE", help="A CSV of each person's counts and PERCLOS; - for standard output.")
    ] = None,
    glb: Annotated[Path | None, Option(metavar="FILE", help="An animated glTF with 52 morph targets.")] = None,
    head: Annotated[bool, Option("--head", help="Put the whole head in --glb, not only the face.")] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="A chart of pose, blinks, mouth and events, as .png, .svg or .pdf.")
    ] = None,
    show: Annotated[bool, Option("--show", help="Show the overlay in a window.")] = False,
    style: shared.Styles = shared.DEFAULT_STYLES,
    opentrack: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Send head pose. Either part may be left out: ':' is 127.0.0.1:4242."),
    ] = None,
    vmc: Annotated[str | None, Option(metavar="HOST:PORT", help="Drive an avatar. ':' is 127.0.0.1:39539.")] = None,
    avatar: Annotated[
        Path | None, Option(metavar="FILE", help="The .vrm that --vmc drives, for its own bones and blendshapes.")
    ] = None,
    shapes: Annotated[
        str | None,
        Option(
            help="What --vmc sends: presets, perfect-sync or arkit. [default: the best that --avatar has, or presets]"
        ),
    ] = None,
    mirror: Annotated[bool, Option("--mirror", help="Swap left and right in what is sent.")] = False,
    neutral: shared.Neutral = False,
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="Send pose and expression against this saved rest and range.")
    ] = None,
    save_calibration: Annotated[
        Path | None, Option(metavar="FILE", help="Save one: rest for a second, then make each face as far as you can.")
    ] = None,
    overwrite: shared.Overwrite = False,
    size: Annotated[str | None, Option(metavar="WxH", help="The size to ask of a camera.")] = None,
    fps: Annotated[float | None, Option(help="The rate to ask of a camera, or of a folder's frames (30).")] = None,
    timeout_s: Annotated[float, Option(help="How long a live source may be silent.")] = TIMEOUT_S,
) -> None:
    """Track the faces in a video, camera or stream."""
    # Imported here, so that --help does not wait for numba.
    from ddfa_rt import Tracker, outputs, read_video
    from ddfa_rt.cli.pipeline import feed
    from ddfa_rt.outputs.base import close_all

    if vmc is None and (avatar or shapes):
        raise ValueError("--avatar and --shapes are for --vmc. Add that, or leave them out.")
    if head and glb is None:
        raise ValueError("--head is for --glb. Add that, or leave it out.")
    if calibration and vmc is None and opentrack is None:
        raise ValueError("--calibration is for --vmc and --opentrack. For tables there is --neutral.")
    saved = outputs.Calibration.load(calibration) if calibration else None
    styles: Any = style.split(",")
    wanted_size = shared.numbers(size, "--size", "WxH") if size else None
    with ExitStack() as stack:
        opened = stack.enter_context
        video = opened(read_video(resolve_source(source), size=wanted_size, fps=fps, timeout_s=timeout_s))
        inputs = identities([*video.files, *filter(None, (avatar, calibration))])
        check_tables([csv, jsonl], [output, events, people, glb, plot, save_calibration], inputs, overwrite)
        tracker = Tracker(**settings)
        stop, summary, found = opened(interruption()), outputs.Summary(), outputs.Events()
        table: dict[str, Any] = {
            "neutral": neutral,
            "options": settings | {"device": tracker.device, "source": video.name},
        }
        files: list[tuple[Any, Callable[..., outputs.Output]]] = [
            (output, partial(outputs.OverlayWriter, style=styles, sound_from=video.sound_from)),
            (csv, partial(outputs.CsvWriter, **table)),
            (jsonl, partial(outputs.JsonlWriter, **table)),
            (events, outputs.EventWriter),
            (people, outputs.PeopleWriter),
            (glb, partial(outputs.GltfWriter, head=head)),
            (plot, outputs.PlotWriter),
            (save_calibration, outputs.CalibrationWriter),
        ]
        senders: list[tuple[str | None, Callable[..., outputs.Output]]] = [
            (opentrack, outputs.OpentrackSender),
            (vmc, partial(outputs.VmcSender, avatar=avatar, shapes=cast(Any, shapes))),
        ]
        targets = [summary, found, *(opened(writer(path, overwrite=overwrite)) for path, writer in files if path)]
        for address, sender in senders:
            if address is not None:
                targets.append(
                    opened(sender(*_host_and_port(address), mirror=mirror, neutral=neutral, calibration=saved))
                )
        if show:
            targets.append(opened(outputs.Window(style=styles)))
        started = time.perf_counter()
        try:
            whole = feed(video, tracker, targets, stop)
        except BrokenPipeError:
            if any(path and path != "-" for path, _ in files):
                print(f"The pipe's reader stopped. {SO_FAR}", file=sys.stderr)
            raise
        close_all(targets, whole=whole)
    rate = summary.frames / (time.perf_counter() - started)
    lines = f"{video.name}: {summary}", str(found), f"{rate:.0f} frames a second on {tracker.device}"
    print(*filter(None, lines), sep="\n", file=sys.stderr)
    if stop.is_set():
        print(f"Interrupted. {SO_FAR}", file=sys.stderr)
        raise typer.Exit(130)


def _host_and_port(address: str) -> tuple[str, int | None]:
    from ddfa_rt.outputs.puppet import THIS_MACHINE

    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        return parts.hostname or THIS_MACHINE, parts.port
    except ValueError:
        raise ValueError(f"{address!r} is not HOST:PORT.") from None
