"""Open what FFmpeg reads, and choose its streams. Errors mention a safe `name`, never the address."""

import errno
import re
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import av
from av.stream import Disposition

from ddfa_rt.io.boxes import boxes

USUAL_RATE = 30.0
PHOTO_CODECS = {"mjpeg", "png", "bmp", "gif", "tiff", "webp"}
COVER_S = 1.0  # A stream of photos that lasts no longer is taken for a cover.


def is_url(text: str) -> bool:
    return bool(re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", text))


def open_container(address: str, name: str, options: dict[str, str] | None = None, **settings: Any) -> Any:
    """A container that has a video stream."""
    try:
        # The streams of a joined MPEG-TS may go on under other numbers.
        container = av.open(address, options={"merge_pmt_versions": "1"} | (options or {}), **settings)
    except av.ExitError:
        failure: Exception = TimeoutError(f"{name} did not answer in time.")
    except (av.InvalidDataError, av.EOFError) as error:
        guess = "" if _is_file(address) else ". It is no video, or is an MP4 that was cut short before its index"
        cause = _why_invalid(address) or f"{error.strerror}{guess}"
        failure = ValueError(f"{name} cannot be opened as video: {cause}.")
    except av.FFmpegError as error:
        failure = OSError(f"{name} cannot be opened as video: {error.strerror}.")
    else:
        if video_stream(container) is not None:
            return container
        held = ", ".join(
            f"{stream.codec_context.name if stream.codec_context else 'unknown'} {stream.type}"
            for stream in container.streams
        )
        container.close()
        cause = _why_invalid(address) or f"it holds: {held or 'nothing'}"
        failure = ValueError(f"{name} has no video stream ({cause}).")
    raise failure  # Outside the handlers, since FFmpeg's own error holds the address.


def _is_file(address: str) -> bool:
    """Not a URL or a pipe, which cannot be looked at again."""
    return address.startswith("file:") and Path(address.removeprefix("file:")).is_file()


def _why_invalid(address: str) -> str:
    if not _is_file(address):
        return ""
    path = Path(address.removeprefix("file:"))
    size = path.stat().st_size
    with path.open("rb") as file:
        whole = {kind: file.tell() + length <= size for kind, length in boxes(file)}
    if whole.keys() & {b"ftyp", b"mdat"} and b"meta" not in whole and not whole.get(b"moov"):
        return (
            "it was cut short before its index (the moov box), as when a recording or a copy is interrupted. "
            "Copy it again, or rebuild the index with a tool such as untrunc"
        )
    return "" if size else "it is empty"


def video_stream(container: Any) -> Any:
    """The one that a player shows: moving pictures before a cover, then the default, then the first."""
    streams = [s for s in container.streams.video if s.codec_context and not s.disposition & Disposition.attached_pic]
    return min(streams, key=lambda s: (_is_still(s), not s.disposition & Disposition.default), default=None)


def _is_still(stream: Any) -> bool:
    if stream.disposition & (Disposition.still_image | Disposition.timed_thumbnails) or stream.frames == 1:
        return True
    if stream.frames or stream.codec_context.name not in PHOTO_CODECS:
        return False
    length = re.fullmatch(r"(\d+):(\d+):(\d+(?:\.\d+)?)", stream.metadata.get("DURATION", ""))  # Matroska's.
    return not length or 3600 * int(length[1]) + 60 * int(length[2]) + float(length[3]) <= COVER_S


def sound_stream(container: Any) -> Any:
    """The one that a player plays with `video_stream`, if any."""
    stream = container.streams.best("audio", video_stream(container))
    return stream if stream is not None and stream.codec_context else None


def is_broadcast(container: Any) -> bool:
    """Whether it is of a format, such as MPEG-TS, that has no header and may be cut and joined anywhere."""
    return container.format.name in ("mpegts", "hls", "mpeg")


def frame_interval_s(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or USUAL_RATE)


def start_s(container: Any) -> float:
    return float((container.start_time or 0) / av.time_base)


def _is_http_of_unknown_length(container: Any) -> bool:
    return bool(container.name.lower().startswith("http") and not (container.size or 0) > 0)


def packets_of(container: Any, *streams: Any) -> Generator[Any, None, None]:
    """The packets of these streams, or of all. A failure is an OSError that holds only its cause."""
    while True:
        try:
            yield from (packet for packet in container.demux(*streams) if packet.size)
            return
        except BlockingIOError:  # A Mac's camera, whose next picture is not ready.
            time.sleep(0.002)
        except av.FFmpegError as error:
            if error.errno == errno.EIO and _is_http_of_unknown_length(container):  # It ends by hanging up.
                return
            cause = "it stalled" if isinstance(error, av.ExitError) else str(error.strerror)
            break
    raise OSError(cause)
