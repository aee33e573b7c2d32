"""Packets into upright, timed frames, through FFmpeg."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import av

from ddfa_rt.base.pictures import Orientation, Picture, orientation_of, reformatted
from ddfa_rt.images import Frame
from ddfa_rt.io.containers import frame_interval_s, is_broadcast, start_s, video_stream
from ddfa_rt.io.timeline import Timeline

AVI_LENGTH_UNKNOWN = 2**30  # What an AVI that was written to a pipe claims.
SEAM_PACKETS = 3  # At a join in MPEG-TS, one of the last packets before the next key frame is marked as incomplete.


class DamagedVideoWarning(UserWarning):
    """A video was cut short or has bad frames. Its good frames were read.

    It is issued while the frames of `read_video` are taken: when a file ends, or when a folder's photo is left out.
    `warnings.simplefilter("error", DamagedVideoWarning)` makes it an exception.
    """


class Display:
    """Gives a stream's frames square pixels and their orientation, either of which may change partway."""

    def __init__(self, stream: Any) -> None:
        self._codec = stream.codec_context
        self._aspect = self._stated = stream.sample_aspect_ratio or 1
        self._container_overrules = self._stated != (self._codec.sample_aspect_ratio or 1)
        self._is_broadcast = is_broadcast(stream.container)
        self._orientation: Orientation | None = None

    def __call__(self, frame: Any, *, after_join: bool = False) -> Picture:
        # H.264 and HEVC may state an orientation on one frame, for all that follow.
        self._orientation = orientation_of(frame) or (None if after_join else self._orientation)
        if frame.key_frame and not self._container_overrules:  # The decoder runs ahead of the frames that it gives.
            self._aspect = self._codec.sample_aspect_ratio or (1 if self._is_broadcast else self._stated)
        if abs(self._aspect - 1) >= 0.005:
            frame = reformatted(frame, width=round(frame.width * self._aspect))
        return Picture(frame, self._orientation)


def decode(container: Any, packets: Iterable[Any], name: str) -> Generator[Frame, None, None]:
    """Every good frame among the packets of all a recording's streams, timed from the container's start."""
    stream = video_stream(container)
    recording, display = _Recording(container, stream), Display(stream)
    count, time_s = 0, -recording.interval_s
    for picture in recording.pictures(packets):
        stamped_s = recording.time_of(picture)
        time_s = stamped_s if stamped_s is not None and stamped_s > time_s else time_s + recording.interval_s
        yield Frame(display(picture, after_join=recording.starts_a_part(picture)), time_s, count)
        count += 1

    trouble = recording.trouble(time_s)
    if not count:
        if "mp4" in container.format.name and not (container.size or 0) > 0:
            trouble = "an MP4 with its index at the end cannot be read as a stream; save it as a file first"
        raise ValueError(f"{name} has no frame that can be decoded{f' ({trouble})' if trouble else ''}.")
    if trouble:
        warnings.warn(
            f"{name} is cut short or damaged ({trouble}). Read {count} good frames, up to {time_s:.1f} s.",
            DamagedVideoWarning,
            stacklevel=3,
        )


class _Recording:
    """Decodes, and gathers the signs of damage."""

    def __init__(self, container: Any, stream: Any) -> None:
        self.interval_s = frame_interval_s(stream)
        self._container, self._stream, self._format = container, stream, container.format.name
        self._start_s, self._tick_s = start_s(container), float(stream.time_base)
        self._timeline, self._joins_passed = Timeline(stream), 0
        self._failure, self._data_ends_s = "", 0.0
        self._incomplete: list[int] = []  # The numbers of such packets, but for those at a seam.
        self._seams = self._concealed = False
        self._first_dts: int | None = None
        self._lag: int | None = None

    def pictures(self, packets: Iterable[Any]) -> Iterator[Any]:
        for packet in self._video_packets(packets):
            try:
                pictures = self._stream.decode(packet)
            except av.FFmpegError as error:
                self._failure = self._failure or str(error.strerror)
                continue
            for picture in pictures:
                self._concealed = self._concealed or bool(picture.decode_error_flags)
                yield picture

    def time_of(self, picture: Any) -> float | None:
        stamp = picture.pts
        if self._format == "avi":  # It stores only the order of decoding, which showing follows after a fixed lag.
            if picture.dts is None or self._first_dts is None:
                return None
            self._lag = picture.dts - self._first_dts if self._lag is None else self._lag
            stamp = picture.dts - self._lag
        return None if stamp is None else float(stamp * self._stream.time_base) - self._start_s

    def starts_a_part(self, picture: Any) -> bool:
        joins = self._timeline.joins
        if self._joins_passed == len(joins) or picture.pts is None or picture.pts < joins[self._joins_passed]:
            return False
        self._joins_passed += 1
        return True

    def trouble(self, last_s: float) -> str:
        """What is wrong with the recording, once it has been read to its end."""
        if self._incomplete or (self._seams and self._concealed):
            return "a packet is incomplete"
        promised_s, ends_s = self._promised_s(), max(self._data_ends_s, last_s + self.interval_s)
        is_short = ends_s < promised_s - max(0.15, 2 * self.interval_s)
        return self._failure or (f"it should last {promised_s:.1f} s" if is_short else "")

    def _promised_s(self) -> float:
        if self._format == "avi":  # Its `duration` is guessed from the file's size, and its `frames` are ticks.
            return self._stream.frames * self._tick_s if self._stream.frames < AVI_LENGTH_UNKNOWN else 0.0
        if self._container.duration_estimation_method != "stream":  # Only a guess.
            return 0.0
        # Some containers count their duration from 0 and some from their start.
        return float((self._container.duration or 0) / av.time_base - max(self._start_s, 0))

    def _video_packets(self, packets: Iterable[Any]) -> Iterator[Any]:
        index, number = self._stream.index, 0
        try:
            for packet in packets:
                if packet.pts is not None:
                    ends_s = float((packet.pts + (packet.duration or 0)) * packet.time_base) - self._start_s
                    self._data_ends_s = max(self._data_ends_s, ends_s)
                self._timeline.place(packet)
                if packet.stream.index == index:
                    self._note(packet, number)
                    number += 1
                    yield packet
        except OSError as error:
            self._failure = str(error)
        yield None  # Draws out the frames that the decoder still holds.

    def _note(self, packet: Any, number: int) -> None:
        if not number:
            self._first_dts = packet.dts
        # MPEG-TS counts its packets, and the count starts anew at a join. Only the decoder can tell that from a loss.
        if self._incomplete and packet.is_keyframe and self._format in ("mpegts", "hls"):
            self._seams = True
            while self._incomplete and number - self._incomplete[-1] < SEAM_PACKETS:
                self._incomplete.pop()
        if packet.is_corrupt:
            self._incomplete.append(number)
