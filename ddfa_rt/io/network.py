"""Tell a file on a server from a live stream, when HTTP states no length and the video no duration."""

import math
import time
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import Any

import av

from ddfa_rt.io.containers import frame_interval_s, open_container, packets_of, video_stream
from ddfa_rt.io.live import EndOfSource

WINDOW_S = 0.5  # The pace of arrival is judged over this long.
LIVE_PACE = 1.5  # Seconds of video a second.
LIVE_PACE_UNSTAMPED = 5.0  # Without time stamps, the frame rate is only a guess.
BACKLOG_S, BACKLOG_BYTES = 30, 100_000_000  # More than a live server sends to catch a new viewer up.
REMEMBERED_PACKETS = 2000


class Connection:
    """An open URL. `packets` gives those of all its streams, from the start."""

    def __init__(self, url: str, name: str, timeout_s: float) -> None:
        options = {"analyzeduration": "200000", "fpsprobesize": "0"}
        if url.lower().startswith("rtsp"):
            options["rtsp_flags"] = "prefer_tcp"
        self.container = open_container(url, name, options, timeout=timeout_s)
        self.packets: Iterator[Any] = packets_of(self.container)
        self.states_its_length = bool(self.container.duration or (self.container.size or 0) > 0)
        self.may_be_a_file = url.lower().startswith("http") and self.container.format.name not in ("mpjpeg", "hls")

    def is_a_file(self) -> bool:
        """A file ends, or keeps coming faster than it plays. A live stream soon slows to its own pace."""
        if self.states_its_length or not self.may_be_a_file:
            return self.states_its_length
        stream = video_stream(self.container)
        unstamped = self.container.format.flags & av.format.Flags.no_timestamps.value
        live_pace, interval_s = LIVE_PACE_UNSTAMPED if unstamped else LIVE_PACE, frame_interval_s(stream)
        since, size = time.monotonic(), 0
        played_s, judged_s, last_s = 0.0, 0.0, -math.inf
        try:
            for packet in self._looked_ahead():
                size += packet.size
                if packet.stream.index == stream.index:
                    stamp_s = last_s if packet.dts is None else float(packet.dts * packet.time_base)
                    played_s += stamp_s - last_s if 0 < stamp_s - last_s < 1 else interval_s
                    last_s = stamp_s
                if (waited_s := time.monotonic() - since) > WINDOW_S:
                    if played_s - judged_s < live_pace * waited_s:
                        return False
                    since, judged_s = time.monotonic(), played_s
                if played_s > BACKLOG_S or size > BACKLOG_BYTES:
                    break
        except OSError:
            return False
        return True

    def stop_if_repeated(self, checksums: list[int]) -> None:
        """Raise EndOfSource if this starts as the connection before did, whose `checksums` it then replaces.

        That is a file which came no faster than it plays.
        """
        if not self.may_be_a_file:
            return
        if checksums:
            deadline = time.monotonic() + WINDOW_S  # A live server too may repeat its last few seconds, but at once.
            for checksum, packet in zip([*checksums, None], self._looked_ahead(), strict=False):
                if zlib.crc32(packet) != checksum:
                    break
                if time.monotonic() > deadline:
                    raise EndOfSource
            else:
                raise EndOfSource
        checksums.clear()
        self.packets = _noted(self.packets, checksums)

    def _looked_ahead(self) -> Iterator[Any]:
        """Packets that `packets` will give again."""
        source, seen = self.packets, list[Any]()
        self.packets = chain(_drained(seen), source)
        for packet in source:
            seen.append(packet)
            yield packet


def _drained(packets: list[Any]) -> Iterator[Any]:
    packets.reverse()
    while packets:
        yield packets.pop()


def _noted(packets: Iterator[Any], checksums: list[int]) -> Iterator[Any]:
    for packet in packets:
        if len(checksums) < REMEMBERED_PACKETS:
            checksums.append(zlib.crc32(packet))
        yield packet
