"""The overlay as an MP4 that browsers play."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import av

from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.io.decoding import USUAL_RATE, DamagedVideoWarning, is_url, open_container, start_s
from ddfa_rt.io.secrets import redact
from ddfa_rt.outputs.base import FileOutput
from ddfa_rt.render.drawing import DEFAULT_STYLE, Style, checked_styles, draw

TICK = Fraction(1, 90_000)
FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
SOUND_RATE, SOUND_TIMEOUT_S = 48_000, 30
BT601 = 6  # FFmpeg's number for the matrix that it converts with. Untagged, players would assume another.


class OverlayWriter(FileOutput):
    """H.264 at the frames' own times, with the sound of the video `sound_from`."""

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
        self._source: Any = None
        if sound_from is not None:
            address = str(sound_from) if is_url(str(sound_from)) else f"file:{sound_from}"
            self._source = open_container(address, redact(str(sound_from)), timeout=SOUND_TIMEOUT_S)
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
        self._sound: Any = None
        self._sounds: Iterator[Any] = iter(())
        self._sound_s = 0.0
        if self._source and self._source.streams.audio and self._source.streams.audio[0].codec_context:
            self._sound = self._container.add_stream("aac", SOUND_RATE)
            self._sounds = _sounds(self._source)

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        overlay = draw(frame, faces, style=self._style)
        height, width = (max(side - side % 2, 1) for side in overlay.shape[:2])  # H.264 wants even sides.
        tick = max(round(frame.time_s / TICK), self._last_tick + 1)
        if self._written:
            self._interval = tick - self._last_tick
        else:
            self._codec.width, self._codec.height = max(width, 2), max(height, 2)
        picture = av.VideoFrame.from_numpy_buffer(overlay[:height, :width], "bgr24")
        picture.pts, picture.time_base, self._last_tick = tick, TICK, tick
        self._encode(picture)
        self._add_sound(frame.time_s)

    def _encode(self, picture: Any) -> None:
        for packet in self._video.encode(picture):
            packet.duration = self._interval  # Only the last frame's is used.
            self._container.mux(packet)

    def _add_sound(self, until_s: float) -> None:
        while self._sound_s < until_s and (sound := next(self._sounds, None)) is not None:
            self._sound_s = sound.time + sound.samples / SOUND_RATE
            self._container.mux(self._sound.encode(sound))

    def _finish(self) -> None:
        self._encode(None)
        if self._sound:
            self._add_sound(float((self._last_tick + self._interval) * TICK))
            self._container.mux(self._sound.encode(None))

    def _release(self) -> None:
        if self._source:
            self._source.close()
        self._container.close()


def _sounds(source: Any) -> Iterator[Any]:
    """Stereo at one rate, on the video's clock."""
    position = 0
    # A broadcast, or files joined together, may change format partway, and a resampler takes only one.
    for _, run in groupby(_decoded(source), lambda sound: (sound.format.name, sound.layout.name, sound.rate)):
        resampler = av.AudioResampler("fltp", "stereo", SOUND_RATE)
        for sound in chain.from_iterable(map(resampler.resample, run)):
            stamped = position if sound.time is None else round((sound.time - start_s(source)) * SOUND_RATE)
            # Stamps are rounded in some containers, so only a real gap moves the sound.
            position = stamped if stamped > position + SOUND_RATE // 50 else position
            sound.pts, sound.time_base = position, Fraction(1, SOUND_RATE)
            position += sound.samples
            yield sound


def _decoded(source: Any) -> Iterator[Any]:
    try:
        for packet in source.demux(audio=0):
            with suppress(av.InvalidDataError):  # A damaged packet leaves a gap.
                yield from packet.decode()
    except av.FFmpegError as error:
        warnings.warn(f"The overlay's sound ends early: {error.strerror}.", DamagedVideoWarning, stacklevel=1)
