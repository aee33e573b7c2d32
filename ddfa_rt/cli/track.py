"""`ddfa-rt track`."""

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from typer import Argument, Option

from ddfa_rt.cli import options as shared
from ddfa_rt.cli import resolve_source
from ddfa_rt.cli.overwriting import check_outputs, identities
from ddfa_rt.cli.signals import interruption

SO_FAR = "The outputs hold the frames so far."


@shared.with_settings(shared.tracker_settings, shared.engine_settings)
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
    glb: Annotated[Path | None, Option(metavar="FILE", help="An animated glTF with 52 morph targets.")] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="A chart of pose, blinks and mouth, as .png, .svg or .pdf.")
    ] = None,
    show: Annotated[bool, Option("--show", help="Show the overlay in a window.")] = False,
    style: shared.Styles = shared.DEFAULT_STYLES,
    opentrack: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="Send head pose. Either part may be left out: ':' is 127.0.0.1:4242."),
    ] = None,
    vmc: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Send pose and blendshapes. ':' is 127.0.0.1:39539.")
    ] = None,
    mirror: Annotated[bool, Option("--mirror", help="Swap left and right in what is sent.")] = False,
    neutral: Annotated[
        bool, Option("--neutral", help="Send pose and face relative to the person's first second.")
    ] = False,
    overwrite: shared.Overwrite = False,
    size: Annotated[str | None, Option(metavar="WxH", help="The size to ask of a camera.")] = None,
    fps: Annotated[float | None, Option(help="The rate to ask of a camera, or of a folder's frames (30).")] = None,
    timeout_s: Annotated[float, Option(help="How long a live source may be silent.")] = 10.0,
) -> None:
    """Track the faces in a video, camera or stream."""
    # Imported here, so that --help does not wait for numba.
    from ddfa_rt import Tracker, outputs, read_video
    from ddfa_rt.cli.pipeline import feed
    from ddfa_rt.outputs.base import close_all

    styles: Any = style.split(",")
    wanted_size = shared.numbers(size, "--size", "WxH") if size else None
    with ExitStack() as stack:
        opened = stack.enter_context
        video = opened(read_video(resolve_source(source), size=wanted_size, fps=fps, timeout_s=timeout_s))
        check_outputs([output, csv, jsonl, glb, plot], identities(video.files), overwrite)
        tracker = Tracker(**settings)
        stop, summary = opened(interruption()), outputs.Summary()
        files: list[tuple[Any, Callable[..., outputs.Output]]] = [
            (output, partial(outputs.OverlayWriter, style=styles, sound_from=video.sound_from)),
            (csv, outputs.CsvWriter),
            (jsonl, outputs.JsonlWriter),
            (glb, outputs.GltfWriter),
            (plot, outputs.PlotWriter),
        ]
        targets = [summary, *(opened(writer(path, overwrite=overwrite)) for path, writer in files if path)]
        for address, sender in ((opentrack, outputs.OpentrackSender), (vmc, outputs.VmcSender)):
            if address is not None:
                targets.append(opened(sender(*_host_and_port(address), mirror=mirror, neutral=neutral)))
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
    print(f"{video.name}: {summary}\n{rate:.0f} frames a second on {tracker.device}", file=sys.stderr)
    if stop.is_set():
        print(f"Interrupted. {SO_FAR}", file=sys.stderr)
        raise typer.Exit(130)


def _host_and_port(address: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        raise ValueError(f"{address!r} is not HOST:PORT.") from None
