"""One clock for recordings that were joined end to end, each with time stamps of its own."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from ddfa_rt.io.containers import frame_interval_s, is_broadcast

BACK_S, FORWARD_S = 0.1, 10.0  # Stamps that jump further start a new part, as they do for FFmpeg's own command.
SOUND_GAP_S = 0.5
INTERLEAVE_S = 1.5  # How far a file may store sound from its pictures.


class Timeline:
    """Moves the video's packets so that each part starts where the last frame of the one before ends."""

    def __init__(self, stream: Any) -> None:
        self.offsets_s = [0.0]  # For each part so far.
        self.joins: list[int] = []  # The moved `pts` of each later part's first frame.
        self.now_s = -math.inf  # The newest packet's place.
        # Elsewhere than in broadcast formats, a leap forward is a real pause.
        self._broadcast = is_broadcast(stream.container)
        self._tick_s, self._step_s = float(stream.time_base), frame_interval_s(stream)
        self._latest_s = -math.inf
        self._index, self._sound_since_s = stream.index, 0.0

    def place(self, packet: Any) -> None:
        """Takes the packets of every stream, in their order."""
        if packet.stream.index != self._index:
            if packet.stream.type == "audio":
                self._sound_since_s += float((packet.duration or 0) * packet.time_base)
        elif packet.pts is not None:
            self._place_picture(packet)
            self._sound_since_s = 0.0

    def _place_picture(self, packet: Any) -> None:
        shown_s = packet.pts * self._tick_s
        decoded_s = shown_s if packet.dts is None else packet.dts * self._tick_s
        step_s = decoded_s + self.offsets_s[-1] - self.now_s
        is_join = math.isfinite(step_s) and self._is_join(packet, step_s)
        if is_join:
            self.offsets_s.append(self._latest_s + self._step_s - shown_s)
        elif 0 < step_s < math.inf:
            self._step_s = step_s
        offset_s = self.offsets_s[-1]
        self.now_s, self._latest_s = decoded_s + offset_s, max(self._latest_s, shown_s + offset_s)
        if offset_s:
            _move(packet, offset_s)
        if is_join:
            self.joins.append(packet.pts)

    def _is_join(self, packet: Any, step_s: float) -> bool:
        if self._broadcast:
            sound_ran_on = self._sound_since_s > step_s / 2  # Then only the pictures paused.
            return step_s < -BACK_S or (step_s > FORWARD_S + self._step_s and not sound_ran_on)
        return bool(packet.is_keyframe) and step_s < -BACK_S


def sound_packets(packets: Iterable[Any], video: Any) -> Iterator[Any]:
    """Of the packets of `video` and of one sound, the sound's, each moved as far as its own part's pictures are."""
    timeline, part, last_s = Timeline(video), 0, -math.inf
    for packet, stored_at_s in _delayed(packets, video, timeline):
        if packet.pts is not None:
            stamp_s, offsets_s = float(packet.pts * packet.time_base), timeline.offsets_s
            if not -BACK_S < stamp_s - last_s < SOUND_GAP_S:  # A part may have no sound, so joins cannot be counted.
                first = min(part + (stamp_s < last_s), len(offsets_s) - 1)
                misses_s = [abs(stamp_s + offset_s - stored_at_s) for offset_s in offsets_s[first:]]
                part = first + misses_s.index(min(misses_s))
            last_s = stamp_s
            _move(packet, offsets_s[part])
        yield packet


def _delayed(packets: Iterable[Any], video: Any, timeline: Timeline) -> Iterator[tuple[Any, float]]:
    """Each packet of sound with the video's time where it is stored, held back until its part's pictures are met."""
    waiting: deque[tuple[Any, float]] = deque()
    try:
        for packet in packets:
            timeline.place(packet)
            if packet.stream.index != video.index:
                waiting.append((packet, timeline.now_s))
            while waiting and waiting[0][1] + INTERLEAVE_S < timeline.now_s:
                yield waiting.popleft()
    except OSError:
        yield from waiting
        raise
    yield from waiting


def _move(packet: Any, offset_s: float) -> None:
    ticks = round(offset_s / packet.time_base)
    packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
