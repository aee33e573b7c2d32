"""The overlay as an MP4 that browsers play."""

import math
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.io import waiting
from ddfa_rt.io.containers import USUAL_RATE, is_url, open_container, packets_of, sound_stream, start_s, video_stream
from ddfa_rt.io.decoding import DamagedVideoWarning
from ddfa_rt.io.secrets import safe_name
from ddfa_rt.io.timeline import sound_packets
from ddfa_rt.outputs.base import FileOutput
from ddfa_rt.render.drawing import draw
from ddfa_rt.render.styles import DEFAULT_STYLE, Style, checked_styles

TICK = Fraction(1, 90_000)
FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
SOUND_RATE, SOUND_TIMEOUT_S = 48_000, 30
BT601 = 6  # FFmpeg's number for the matrix that it converts with. Untagged, players would assume another.
MAX_SIDE, MAX_PIXELS = 16_384, 8192 * 4352  # What libx264 takes, and what H.264's highest level allows.


class OverlayWriter(FileOutput):
    """The frames with their faces drawn on them, as H.264 at the frames' own times.

    The first frame sets the size, scaled down if H.264 cannot hold it. Frames of another shape get black bars.

    Args:
        path: A file that ends in .mp4, .m4v, .mov or .mkv.
        overwrite: Whether a file that exists may be replaced.
        style: What `draw` paints.
        sound_from: The file or URL whose sound to add, usually `Video.sound_from`.

    Raises:
        FileExistsError: The file exists, and `overwrite` is False.
        ValueError: The suffix or a style is unknown, or `sound_from` is not a video.
    """

    def __init__(
        self,
        path: PathName,
        *,
        overwrite: bool = False,
        style: Style | Sequence[Style] = DEFAULT_STYLE,
        sound_from: PathName | None = None,
    ) -> None:
        checked_styles(style)
        kind = FORMATS.get(Path(path).suffix.lower())
        if kind is None:
            raise ValueError(f"{path} must end in one of {', '.join(FORMATS)}.")
        source = None if sound_from is None else _with_sound(str(sound_from))
        super().__init__(path, overwrite)
        self._style = style
        options = {} if kind == "matroska" else {"movflags": "+faststart"}
        self._container: Any = av.open(f"file:{self._file.path}", "w", format=kind, options=options)
        self._video = self._container.add_stream(
            "libx264", round(USUAL_RATE), options={"preset": "veryfast", "crf": "20", "bf": "0"}
        )
        self._codec = self._video.codec_context
        self._codec.time_base = self._video.time_base = TICK
        self._codec.colorspace, self._codec.thread_type = BT601, "AUTO"
        self._last_tick, self._interval = -1, round(1 / USUAL_RATE / TICK)
        self._sound: Any = self._container.add_stream("aac", SOUND_RATE) if source else None
        self._sounds: Generator[Any, None, None] | waiting.Detached[Any] = _sounds(source)
        if source and is_url(str(sound_from)):
            self._sounds = waiting.Detached(self._sounds)
        self._sound_s = 0.0

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        overlay = draw(frame, faces, style=self._style)
        tick = max(round(frame.time_s / TICK), self._last_tick + 1)
        if self._written:
            self._interval = tick - self._last_tick
        else:
            self._codec.width, self._codec.height = _encoded_size(overlay.shape[1], overlay.shape[0])
        picture = av.VideoFrame.from_numpy_buffer(_fitted(overlay, self._codec.width, self._codec.height), "bgr24")
        picture.pts, picture.time_base, self._last_tick = tick, TICK, tick
        self._encode(picture)
        self._add_sound(frame.time_s)

    def _encode(self, picture: Any) -> None:
        for packet in self._video.encode(picture):
            packet.duration = self._interval  # Only the last frame's is used.
            self._container.mux(packet)

    def _add_sound(self, until_s: float) -> None:
        while self._sound and self._sound_s < until_s and (sound := next(self._sounds, None)) is not None:
            self._sound_s = sound.time + sound.samples / SOUND_RATE
            self._container.mux(self._sound.encode(sound))

    def _finish(self) -> None:
        self._encode(None)
        if self._sound:
            self._add_sound(float((self._last_tick + self._interval) * TICK))
            self._container.mux(self._sound.encode(None))

    def _release(self) -> None:
        self._sounds.close()
        self._container.close()


def _encoded_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1, MAX_SIDE / max(width, height), math.sqrt(MAX_PIXELS / (width * height)))
    return max(round(width * scale) // 2 * 2, 2), max(round(height * scale) // 2 * 2, 2)  # H.264 wants even sides.


def _fitted(image: UInt8Array, width: int, height: int) -> UInt8Array:
    if image.shape[0] - height in (0, 1) and image.shape[1] - width in (0, 1):
        return image[:height, :width]
    aspect = image.shape[1] / image.shape[0]
    rows, columns = min(math.ceil(width / aspect), height), min(math.ceil(height * aspect), width)
    if abs(width / aspect - height) < 2 or abs(height * aspect - width) < 2:  # The same shape, but for rounding.
        rows, columns = height, width
    top, left, fitted = (height - rows) // 2, (width - columns) // 2, np.zeros((height, width, 3), np.uint8)
    scaled = Image.fromarray(image).resize((columns, rows), Image.Resampling.BILINEAR)
    fitted[top : top + rows, left : left + columns] = np.asarray(scaled)
    return fitted


def _with_sound(source: str) -> Any:
    """The open container, or None if it is silent."""
    name, address = safe_name(source), source if is_url(source) else f"file:{source}"
    container = waiting.call(partial(open_container, address, name, timeout=SOUND_TIMEOUT_S), name)
    return container if sound_stream(container) else container.close()


def _sounds(source: Any) -> Generator[Any, None, None]:
    """Stereo at one rate, on the video's clock."""
    position, slack = 0, SOUND_RATE // 50  # Stamps are rounded in some containers, so only a real gap counts.
    with source:
        # A broadcast, or files joined together, may change format partway, and a resampler takes only one.
        for _, run in groupby(_decoded(source), lambda sound: (sound.format.name, sound.layout.name, sound.rate)):
            resampler = av.AudioResampler("fltp", "stereo", SOUND_RATE)
            for sound in chain.from_iterable(map(resampler.resample, run)):
                stamped = position if sound.time is None else round((sound.time - start_s(source)) * SOUND_RATE)
                if stamped < position - max(slack, sound.samples // 2):  # The part before ran on past its pictures.
                    continue
                if stamped > position + slack:
                    yield from _silence(position, stamped)
                    position = stamped
                sound.pts, sound.time_base = position, Fraction(1, SOUND_RATE)
                position += sound.samples
                yield sound


def _silence(start: int, end: int) -> Iterator[Any]:
    """The encoder would close a gap up, and the sound after it would come early."""
    for position in range(start, end, SOUND_RATE // 10):
        samples = np.zeros((2, min(SOUND_RATE // 10, end - position)), np.float32)
        silence = av.AudioFrame.from_ndarray(samples, "fltp", "stereo")
        silence.sample_rate, silence.pts, silence.time_base = SOUND_RATE, position, Fraction(1, SOUND_RATE)
        yield silence


def _decoded(source: Any) -> Iterator[Any]:
    video = video_stream(source)
    try:
        for packet in sound_packets(packets_of(source, video, sound_stream(source)), video):
            with suppress(av.InvalidDataError):  # A damaged packet leaves a gap.
                yield from packet.decode()
    except (OSError, av.FFmpegError) as error:
        warnings.warn(f"The overlay's sound ends early: {error.strerror or error}.", DamagedVideoWarning, stacklevel=1)
