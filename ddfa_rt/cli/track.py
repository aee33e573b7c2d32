"""`ddfa-rt track`."""

import itertools
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from tqdm import tqdm
from typer import Argument, Option

from ddfa_rt.cli import options as shared
from ddfa_rt.cli import resolve_source
from ddfa_rt.cli.pipeline import in_background, interruption


def track(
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
    smoothing: Annotated[float, Option(help="Its strength; 0 for none.")] = 1.0,
    forget_after_s: Annotated[float, Option(help="How long a hidden face keeps its id.")] = 1.5,
    max_faces: shared.MaxFaces = 8,
    min_confidence: shared.MinConfidence = 0.5,
    min_face_size: shared.MinFaceSize = None,
    region: shared.Region = None,
    fov: shared.Fov = None,
    face_width_mm: shared.FaceWidth = None,
    detector: shared.Detector = "default",
    init: shared.Init = None,
    refine: shared.Refine = False,
    stages: shared.Stages = None,
    model: shared.Model = None,
    device: shared.Device = "auto",
    threads: shared.Threads = 1,
) -> None:
    """Track the faces in a video, camera or stream."""
    settings = shared.engine_options(locals())
    from ddfa_rt.io.video import read_video

    with ExitStack() as stack:
        video = stack.enter_context(
            read_video(
                resolve_source(source),
                size=shared.numbers(size, "--size", "WxH") if size else None,
                fps=fps,
                timeout_s=timeout_s,
            )
        )
        shared.check_outputs([output, csv, jsonl, glb, plot], video.files, overwrite)
        from ddfa_rt import outputs
        from ddfa_rt.io.photos import is_photo
        from ddfa_rt.outputs.pacing import Pacer
        from ddfa_rt.tracking.tracker import Tracker

        tracker = Tracker(smoothing=smoothing, forget_after_s=forget_after_s, **settings)
        stop = stack.enter_context(interruption())
        styles: Any = style.split(",")
        summary = outputs.Summary()
        writers: list[Any] = [summary]
        if output:
            sound = next((path for path in video.files if path.is_file() and not is_photo(path)), None)
            writers.append(
                stack.enter_context(outputs.OverlayWriter(output, overwrite=overwrite, style=styles, sound_from=sound))
            )
        for path, writer in (
            (csv, outputs.CsvWriter),
            (jsonl, outputs.JsonlWriter),
            (glb, outputs.GltfWriter),
            (plot, outputs.PlotWriter),
        ):
            if path:
                writers.append(stack.enter_context(writer(path, overwrite=overwrite)))
        senders = [
            stack.enter_context(sender(*_host_and_port(address), mirror=mirror, neutral=neutral))
            for address, sender in ((opentrack, outputs.OpentrackSender), (vmc, outputs.VmcSender))
            if address is not None
        ]
        window = stack.enter_context(outputs.Window(style=styles)) if show else None
        pacer, started = Pacer(), time.perf_counter()

        def tracked() -> Iterator[Any]:
            # A live source must not be read ahead: that would be lag.
            ahead = (
                video
                if video.is_live
                else stack.enter_context(closing(in_background(lambda _: next(video, None), itertools.count())))
            )
            for frame in itertools.takewhile(lambda frame: frame is not None, ahead):
                faces = tracker.update(frame)
                if senders and not video.is_live:
                    pacer.wait_for(frame.time_s)
                for output in filter(None, (*senders, window)):
                    output.write(frame, faces)
                yield frame, faces
                if stop.is_set() or (window and window.dismissed):
                    return

        def write(result: Any) -> None:
            for writer in writers:
                writer.write(*result)

        # Only encoding is worth a thread: it is the one writer that lets go of the interpreter.
        for _ in tqdm(
            (in_background if output else map)(write, tracked()),
            total=video.frame_count,
            unit=" frames",
            disable=None,
            leave=False,
        ):
            pass
    print(f"{video.name}: {summary}", file=sys.stderr)
    print(
        f"{summary.frames / (time.perf_counter() - started):.0f} frames a second on {tracker.device}", file=sys.stderr
    )
    if stop.is_set():
        print("Interrupted. The outputs hold the frames so far.", file=sys.stderr)
        raise typer.Exit(130)


def _host_and_port(address: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(f"//:{address}" if address.isdecimal() else f"//{address}")
        return parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        raise ValueError(f"{address!r} is not HOST:PORT.") from None
