"""Faces in video."""

import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self, Unpack

from ddfa_rt.face import Face
from ddfa_rt.fitting.engine import Engine, Job
from ddfa_rt.fitting.options import Options, OptionValues, check_range
from ddfa_rt.images import Frame
from ddfa_rt.tracking.stream import Stream

MIN_FACE_SIZE = 0.07
ODDS_TO_START = 9  # More than for a photo, since a false face gets another chance in every frame.


class Tracker:
    """Follows the faces in one video, each frame seeded by the last. docs/interface.md lists the options."""

    def __init__(self, *, smoothing: float = 1.0, forget_after_s: float = 1.5, **options: Unpack[OptionValues]) -> None:
        check_range("smoothing", smoothing, 0, 100)
        check_range("forget_after_s", forget_after_s, 0)
        options.setdefault("min_face_size", MIN_FACE_SIZE)
        engine = Engine(Options(**options), ODDS_TO_START)
        self.device = engine.backend.device
        self._open: tuple[Engine, Stream] | None = engine, Stream(engine, float(smoothing), forget_after_s)
        self._lock = threading.Lock()

    def update(self, frame: Any, *, time_s: float | None = None) -> list[Face]:
        """The faces in the next frame, in the order of their ids. With no time, frames count as 1/30 s apart."""
        with self._lock:
            return self._parts()[0].run([self._job(frame, time_s)])[0]

    def meshes(self, faces: Iterable[Face]) -> Any:
        """Their `vertices` as one (N, V, 3) array on this device: NumPy's on the CPU, and CuPy's on a GPU."""
        return self._parts()[0].meshes(faces)

    def reset(self) -> None:
        """Forget every face, as before another video. Ids are still never reused."""
        with self._lock:
            self._parts()[1].reset()

    def close(self) -> None:
        """Free the networks and buffers. Faces stay usable."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _parts(self) -> tuple[Engine, Stream]:
        if self._open is None:
            raise ValueError("This Tracker is closed.")
        return self._open

    def _job(self, frame: Any, time_s: float | None) -> Job[list[Face]]:
        """Checks its input at once, before anything has changed."""
        if time_s is None and isinstance(frame, Frame):
            time_s = frame.time_s
        if time_s is not None and not math.isfinite(time_s):
            raise ValueError(f"time_s is {time_s}; expected a finite number of seconds.")
        engine, stream = self._parts()
        # A caller's detector may want colour.
        image = (
            frame.for_tracking()
            if isinstance(frame, Frame) and not callable(engine.options.detector)
            else engine.backend.take(frame)
        )
        return stream.advance(image, None if time_s is None else float(time_s))


def update_many(trackers: Sequence[Tracker], frames: Sequence[Any]) -> list[list[Face]]:
    """Advance many streams, with all their faces in shared batches. A frame of None leaves its tracker as it is."""
    if len(trackers) != len(frames):
        raise ValueError(f"There are {len(trackers)} trackers but {len(frames)} frames.")
    if len(set(trackers)) != len(trackers):
        raise ValueError("A tracker appears twice; each stream needs its own.")
    engines = [tracker._parts()[0] for tracker in trackers]
    if len({(engine.model.digest, engine.backend.device, engine.cascade.stages) for engine in engines}) > 1:
        raise ValueError("Trackers that are updated together must have the same model, device and stages.")
    with ExitStack() as held:
        for tracker in sorted(trackers, key=id):
            held.enter_context(tracker._lock)
        jobs = [tracker._job(frame, None) for tracker, frame in zip(trackers, frames, strict=True) if frame is not None]
        results = iter(engines[0].run(jobs) if jobs else [])
    return [[] if frame is None else next(results) for frame in frames]
