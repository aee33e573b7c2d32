"""Video files and streams, through FFmpeg."""

import re
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

import av

from ddfa_rt.images import Frame

USUAL_RATE = 30.0


class DamagedVideoWarning(UserWarning):
    """A video was cut short or has bad frames. Its good frames were read."""


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", text))


def _is_file(address: str) -> bool:
    """Not a URL or a pipe, which cannot be read from the start again."""
    return address.startswith("file:") and Path(address.removeprefix("file:")).is_file()


def open_container(address: str, name: str, **settings: Any) -> Any:
    """A container that has a video stream. Errors mention `name`, never the address, which may hold a password."""
    try:
        container = av.open(address, **settings)
        if container.format.name == "mpegts" and _is_file(address):  # Its streams may go on under other numbers.
            container.close()
            container = av.open(address, container_options={"merge_pmt_versions": "1"}, **settings)
    except av.FFmpegError as error:
        failure = error.strerror
        kind = (
            ValueError
            if isinstance(error, (av.InvalidDataError, EOFError))
            else TimeoutError
            if isinstance(error, av.ExitError)
            else OSError
        )
    else:
        if video_stream(container) is not None:
            return container
        held = ", ".join(
            f"{stream.codec_context.name if stream.codec_context else 'unknown'} {stream.type}"
            for stream in container.streams
        )
        container.close()
        raise ValueError(f"{name} has no video stream (it holds: {held or 'nothing'}).")
    raise kind(
        f"{name} did not answer in time." if kind is TimeoutError else f"{name} cannot be opened as video: {failure}."
    )


def video_stream(container: Any) -> Any:
    """The first that is not just a cover picture."""
    cover = av.stream.Disposition.attached_pic
    return next(
        (stream for stream in container.streams.video if stream.codec_context and not stream.disposition & cover), None
    )


def with_square_pixels(picture: Any, stream: Any) -> Any:
    aspect = stream.sample_aspect_ratio or 1
    return picture if abs(aspect - 1) < 0.005 else picture.reformat(width=round(picture.width * aspect))


def start_s(container: Any) -> float:
    return float((container.start_time or 0) / av.time_base)


def decode(container: Any, name: str) -> Generator[Frame, None, None]:
    """Every good frame, timed from the container's start."""
    stream = video_stream(container)
    interval, start = 1 / float(stream.guessed_rate or USUAL_RATE), start_s(container)
    count, time_s, data_ends_s, trouble = 0, -interval, 0.0, ""

    def packets() -> Generator[Any, None, None]:
        nonlocal trouble, data_ends_s
        try:
            for packet in container.demux():
                if packet.pts is not None:
                    data_ends_s = max(
                        data_ends_s, float((packet.pts + (packet.duration or 0)) * packet.time_base) - start
                    )
                if packet.stream.index == stream.index and packet.size:
                    trouble = trouble or ("a packet is incomplete" if packet.is_corrupt else "")
                    yield packet
        except av.FFmpegError as error:
            trouble = str(error.strerror)
        yield None  # Draws out the frames that the decoder still holds.

    for packet in packets():
        try:
            pictures = stream.decode(packet)
        except av.FFmpegError as error:
            trouble = trouble or str(error.strerror)
            continue
        for picture in pictures:
            stamped = None if picture.pts is None else float(picture.pts * stream.time_base) - start
            time_s = stamped if stamped is not None and stamped > time_s else time_s + interval
            yield Frame(with_square_pixels(picture, stream), time_s, count)
            count += 1

    # Some containers count their duration from 0 and some from their start. AVI's is guessed from the file's size.
    promised_s = (
        stream.frames * interval
        if container.format.name == "avi"
        else (container.duration or 0) / av.time_base - max(start, 0)
    )
    if not trouble and max(data_ends_s, time_s + interval) < promised_s - max(0.15, 2 * interval):
        trouble = f"it should last {promised_s:.1f} s"
    if not count:
        raise ValueError(f"{name} has no frame that can be decoded{f' ({trouble})' if trouble else ''}.")
    if trouble:
        warnings.warn(
            f"{name} is cut short or damaged ({trouble}). Read {count} good frames, up to {time_s:.1f} s.",
            DamagedVideoWarning,
            stacklevel=3,
        )
