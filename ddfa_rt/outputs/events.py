"""Blinks, yawns, smiles, nods and shakes, and a summary for each person. docs/studies.md defines them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from ddfa_rt.base import geometry
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.outputs.base import Output
from ddfa_rt.outputs.parts import part_visibility

Kind = Literal["blink", "long_closure", "yawn", "smile", "nod", "shake"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SHUT = 0.8  # PERCLOS is defined by lids that are 80% closed.
LONGEST_BLINK_S = 1.0
GAP_FRAMES = 10  # A wait for a frame that is this many times the last, and could hide a blink, is time unseen.
WINK_ALLOWANCE = 0.25  # The eyes count as no more shut than the more open one, plus this.
# A stroke of a nod or shake is quick and brief, and the next follows at once.
SLOWEST_DEG_S, LONGEST_STROKE_S, LONGEST_PAUSE_S = 12.0, 0.7, 0.25
STEP_S = 0.06  # Speed is measured over at least this, since over less it is mostly jitter.


class Event(NamedTuple):
    """Something that a person did.

    Attributes:
        person: Whose it is, as `Face.person`.
        kind: "blink", "long_closure", "yawn", "smile", "nod" or "shake".
        start_s: The time of its first frame.
        duration_s: From then to the first frame after it.
    """

    person: int
    kind: Kind
    start_s: float
    duration_s: float


@dataclass
class PersonSummary:
    """One person's totals so far.

    Attributes:
        seen_s: How long their face was tracked.
        eyes_visible_s: How long at least one eye showed.
        mouth_visible_s: How long the mouth showed.
        eyes_shut_s: How long the eyes showed and were at least 80% closed.
        blinking_s: The sum of the blinks' lengths.
        counts: The number of events of each kind.
    """

    seen_s: float = 0.0
    eyes_visible_s: float = 0.0
    mouth_visible_s: float = 0.0
    eyes_shut_s: float = 0.0
    blinking_s: float = 0.0
    counts: Counter[Kind] = field(default_factory=Counter)

    @property
    def perclos(self) -> float | None:
        """The share, 0..1, of the eyes' visible time in which they were shut. None if they never showed."""
        return self.eyes_shut_s / self.eyes_visible_s if self.eyes_visible_s else None

    @property
    def blinks_a_minute(self) -> float | None:
        """Per minute in which the eyes showed. None if they never did."""
        return 60 * self.counts["blink"] / self.eyes_visible_s if self.eyes_visible_s else None

    @property
    def mean_blink_s(self) -> float | None:
        """None if there was no blink."""
        return self.blinking_s / self.counts["blink"] if self.counts["blink"] else None


class Events(Output):
    """Finds what each person does, wherever the part that does it shows. `str()` gives a line for each person.

    Attributes:
        events: In the order in which they ended. Those under way at the last frame are added by `close()`.
        people: Each person's totals, by their number. When a face is recognised late, its totals and events pass to
            the earlier number.
    """

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.people: dict[int, PersonSummary] = {}
        self._watches: dict[int, _Watch] = {}
        self._time_s: float | None = None
        self._interval_s = self._wait_s = 0.0

    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        first = self._time_s is None
        if self._time_s is not None:
            if frame.time_s < self._time_s:  # Another video.
                self.close()
            last_wait_s, self._wait_s = self._wait_s, max(frame.time_s - self._time_s, 0)
            if last_wait_s and self._wait_s > max(LONGEST_BLINK_S, GAP_FRAMES * last_wait_s):
                for person in list(self._watches):  # The recording was paused, or the stream dropped.
                    self._note(person, self._watches.pop(person).end(self._time_s + self._interval_s, lost=True))
            else:
                self._interval_s = self._wait_s
        self._time_s = frame.time_s
        for face in faces:
            if face.person != face.id and face.id in self.people:  # A person's number is their first id.
                self._merge(face.id, face.person)
        for person in self._watches.keys() - {face.person for face in faces}:
            self._note(person, self._watches.pop(person).end(frame.time_s, lost=True))
        for face in faces:
            if face.person not in self._watches:
                self._watches[face.person] = _Watch(self.people.setdefault(face.person, PersonSummary()), first)
            self._note(face.person, self._watches[face.person].see(face, frame.time_s, self._interval_s))

    def close(self) -> None:
        for person, watch in self._watches.items():
            self._note(person, watch.end((self._time_s or 0) + self._interval_s, lost=False))
        self._watches.clear()

    def __str__(self) -> str:
        lines = []
        for person, summary in self.people.items():
            parts = [f"{n} {kind.replace('_', ' ')}{'s' * (n != 1)}" for kind in KINDS if (n := summary.counts[kind])]
            eyes = "eyes not seen" if summary.perclos is None else f"PERCLOS {summary.perclos:.1%}"
            lines.append(f"  person {person}: {', '.join([f'seen for {summary.seen_s:.1f} s', eyes, *parts])}")
        return "\n".join(lines)

    def _merge(self, newcomer: int, person: int) -> None:
        """A face that was recognised late takes along what it has done."""
        added, totals = self.people.pop(newcomer), self.people.setdefault(person, PersonSummary())
        for name, value in vars(added).items():
            setattr(totals, name, getattr(totals, name) + value)
        self.events[:] = [event._replace(person=person) if event.person == newcomer else event for event in self.events]
        if watch := self._watches.pop(newcomer, None):
            watch.summary, self._watches[person] = totals, watch

    def _note(self, person: int, found: "_Found") -> None:
        for kind, start_s, end_s in found:
            kind = "long_closure" if kind == "blink" and end_s - start_s > LONGEST_BLINK_S else kind
            self.events.append(Event(person, kind, start_s, end_s - start_s))
            self.people[person].counts[kind] += 1
            self.people[person].blinking_s += (end_s - start_s) * (kind == "blink")


_Found = Iterator[tuple[Kind, float, float]]  # With its start and end.


@dataclass
class _Spell:
    """A stretch in which a value is high. It ends at a lower level than it begins, so that hovering counts once."""

    kind: Kind
    begins: float
    ends: float
    shortest_s: float
    # What covers a part can pass for its movement, so a spell that borders on a hidden time must be this long.
    shortest_unsure_s: float
    # Lids may stay lowered after a blink. Once the value has been between the levels this long, the spell was over.
    longest_dip_s: float = math.inf
    hidden: bool = False
    dip_s: float | None = None
    start_s: float | None = None
    unsure: bool = False

    def see(self, value: float | None, time_s: float) -> _Found:
        if self.start_s is None:
            if value is not None and value > self.begins:
                self.start_s, self.unsure = time_s, self.hidden
        elif self.dip_s is not None and time_s - self.dip_s > self.longest_dip_s:
            yield from self._end(self.start_s, self.dip_s, self.unsure)
            yield from self.see(value, time_s)
        elif value is None or value < self.ends:
            yield from self._end(self.start_s, time_s, self.unsure or value is None)
        elif value > self.begins:
            self.dip_s = None
        elif self.dip_s is None:
            self.dip_s = time_s
        self.hidden = value is None

    def _end(self, start_s: float, end_s: float, unsure: bool) -> _Found:
        if end_s - start_s >= (self.shortest_unsure_s if unsure else self.shortest_s):
            yield self.kind, start_s, end_s
        self.start_s = self.dip_s = None


class _Swings:
    """Quick strokes to and fro in one of the head's angles, each larger than the other angle's change."""

    def __init__(self, kind: Kind, least_deg: float, least_strokes: int) -> None:
        self._kind, self._least_deg, self._least_strokes = kind, least_deg, least_strokes
        self._last: tuple[float, float, float] | None = None  # The time, this angle and the other.
        self._origin, self._way = (0.0, 0.0, 0.0), 0  # Of the stroke under way.
        self._strokes, self._last_way, self._start_s, self._end_s = 0, 0, 0.0, 0.0

    def see(self, time_s: float, angle: float, other: float) -> _Found:
        last = self._last
        if last and time_s - last[0] < STEP_S:
            return
        self._last = time_s, angle, other
        if last:
            speed = (angle - last[1]) / (time_s - last[0])
            way = (speed > SLOWEST_DEG_S) - (speed < -SLOWEST_DEG_S)
            if way != self._way:
                yield from self._end_stroke(last)
                self._origin, self._way = last, way
            if (self._origin[0] if way else time_s) - self._end_s > LONGEST_PAUSE_S:
                yield from self._end_run()

    def end(self) -> _Found:
        if self._last:
            yield from self._end_stroke(self._last)
        yield from self._end_run()

    def _end_stroke(self, at: tuple[float, float, float]) -> _Found:
        seconds, own, other = (abs(now - then) for now, then in zip(at, self._origin, strict=True))
        if self._way and seconds <= LONGEST_STROKE_S and own >= max(self._least_deg, other):
            if self._way == self._last_way:
                yield from self._end_run()
            self._start_s = self._start_s if self._strokes else self._origin[0]
            self._strokes, self._last_way, self._end_s = self._strokes + 1, self._way, at[0]

    def _end_run(self) -> _Found:
        if self._strokes >= self._least_strokes:
            yield self._kind, self._start_s, self._end_s
        self._strokes = self._last_way = 0


class _Watch:
    """One person, for as long as they are in every frame."""

    def __init__(self, summary: PersonSummary, from_the_start: bool) -> None:
        self.summary = summary
        self._spells = (
            _Spell("blink", 0.5, 0.35, 0, LONGEST_BLINK_S, longest_dip_s=0.3, hidden=not from_the_start),
            _Spell("yawn", 0.5, 0.35, 2.0, 2.0),
            _Spell("smile", 0.45, 0.25, 0.3, 0.3),
        )
        self._nods, self._shakes = _Swings("nod", 4, 2), _Swings("shake", 5, 3)

    def see(self, face: Face, time_s: float, interval_s: float) -> _Found:
        (left, right, mouth), shapes = (part_visibility(face) > 0.5).tolist(), face.blendshapes
        eyes = [shapes[name] for name, shown in (("eyeBlinkLeft", left), ("eyeBlinkRight", right)) if shown]
        closure = min(sum(eyes) / len(eyes), min(eyes) + WINK_ALLOWANCE) if eyes else None
        smile = (shapes["mouthSmileLeft"] + shapes["mouthSmileRight"]) / 2
        self.summary.seen_s += interval_s
        self.summary.eyes_visible_s += interval_s * bool(eyes)
        self.summary.mouth_visible_s += interval_s * mouth
        self.summary.eyes_shut_s += interval_s * ((closure or 0) >= SHUT)
        values = closure, shapes["jawOpen"] if mouth else None, smile if mouth else None
        for spell, value in zip(self._spells, values, strict=True):
            yield from spell.see(value, time_s)
        yaw, pitch, _ = map(float, geometry.euler_degrees(face.pose.rotation))
        yield from self._nods.see(time_s, pitch, yaw)
        yield from self._shakes.see(time_s, yaw, pitch)

    def end(self, time_s: float, *, lost: bool) -> _Found:
        for spell in self._spells:
            yield from spell.see(None if lost else 0, time_s)
        yield from self._nods.end()
        yield from self._shakes.end()
