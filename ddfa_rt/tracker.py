"""Faces in video."""

import math
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any, Self

from ddfa_rt.base.arrays import ImageLike
from ddfa_rt.base.keywords import naming_nearest_option
from ddfa_rt.camera import Camera
from ddfa_rt.face import Face
from ddfa_rt.fitting import options
from ddfa_rt.fitting.components import Components, open_components
from ddfa_rt.fitting.detection.external import BoxFinder
from ddfa_rt.fitting.options import Box, DetectorName, Init, Options, check_range
from ddfa_rt.fitting.scheduler import Fitting, run_alone, run_together
from ddfa_rt.images import Frame
from ddfa_rt.model_folder import ModelName
from ddfa_rt.tracking.track_set import TrackSet

ODDS_TO_START = 9  # More than for a photo, since a false face gets another chance in every frame.


class Tracker:
    """Follows the faces in one video, each frame seeded by the last. It is a context manager."""

    device: str
    """Where it runs: `"cpu"` or `"cuda:N"`."""

    @naming_nearest_option
    def __init__(
        self,
        *,
        device: str = options.DEVICE,
        max_faces: int = options.MAX_FACES,
        min_confidence: float = options.MIN_CONFIDENCE,
        min_face_size: float = options.MIN_FACE_SIZE_IN_VIDEO,
        region: Box | None = None,
        smoothing: float = options.SMOOTHING,
        forget_after_s: float = options.FORGET_AFTER_S,
        camera: Camera | None = None,
        face_width_mm: float | None = None,
        detector: DetectorName | BoxFinder = options.DETECTOR,
        init: Init = options.INIT,
        stages: int | None = None,
        refine: bool = False,
        model: ModelName = None,
        threads: int = options.THREADS,
    ) -> None:
        """Load a model onto a device.

        Args:
            device: `"cpu"`, `"cuda"`, `"cuda:N"`, or `"auto"` for a GPU if one works and else the CPU.
            max_faces: The most faces in a frame. Those already tracked stay; then the largest are taken. While
                that many are held there is no search for more, so 1 is fastest. But a small face, such as a poster,
                that took a lost one's place gives it back.
            min_confidence: A tracked face is dropped below this. A new face needs more: 0.9 at the default.
            min_face_size: The smallest face, as a share of the frame's shorter side; never under 14 pixels.
                Halving it makes the search four times the work.
            region: `(x0, y0, x1, y1)` in pixels, where faces count. None is the whole frame.
            smoothing: How strongly jitter is filtered out; 0 for not at all.
            forget_after_s: How long a face that is out of sight keeps its id.
            camera: The lens. None assumes a view of 60° across the longer side.
            face_width_mm: The person's real width just in front of the ears. It scales every millimetre.
            detector: `"default"`, `"mediapipe"` (with that extra installed), or a callable from an image to boxes.
                The cascade checks every box.
            init: Where the cascade starts on a new face: `"box"` is the frontal mean face; `"nose"` and
                `"nose-width"` read the pose from the nose, and the size from the box or from the nose's width.
            stages: Run only the cascade's first few stages. None is all; 0 gives the start itself, with the
                detector's score as its confidence.
            refine: Sharpen `landmarks_2d` from the patches around them. It fades out between 35° and 50° of yaw.
            model: A model's folder. None is the shipped model.
            threads: How many threads run the networks on the CPU.

        Raises:
            ValueError: An option's value is not allowed, or the model is damaged or too new.
            TypeError: There is no such option.
            FileNotFoundError: `model` is no model folder, or lacks a file.
            ImportError: `detector` needs an extra that is not installed.
            RuntimeError: A GPU was asked for and cannot be used.
        """
        check_range("smoothing", smoothing, 0, 100)
        check_range("forget_after_s", forget_after_s, 0)
        components = open_components(Options.among(locals()), odds_to_start=ODDS_TO_START, corrected=True)
        self.device = components.cascade.backend.device
        tracks = TrackSet(components, float(smoothing), forget_after_s)
        self._open: tuple[Components, TrackSet] | None = components, tracks
        self._lock = threading.Lock()

    def update(self, frame: Frame | ImageLike, *, time_s: float | None = None) -> list[Face]:
        """Find and follow the faces in the next frame.

        Args:
            frame: A `Frame`, or an image of height x width, or height x width x 1, 3 or 4 channels in any order.
            time_s: When it was taken; a `Frame` brings its own. With no time, or one that does not rise, frames
                count as 1/30 s apart.

        Returns:
            The faces in the order of their ids, from the first frame on. No face is an empty list.

        Raises:
            ValueError: The frame's shape or values, or the time, make no sense; `region` lies outside the frame; or
                the tracker is closed. The tracks stay as they were.
            TypeError: The frame is not an image.
        """
        with self._lock:
            components, tracks = self._opened()
            return run_alone(components.cascade, _advance(components, tracks, frame, time_s))

    def meshes(self, faces: Iterable[Face]) -> Any:
        """Compute many faces' `vertices` at once, on this tracker's device.

        Args:
            faces: N faces from the same model.

        Returns:
            (N, V, 3) pixels: a NumPy array on the CPU, and a CuPy array on a GPU.
        """
        return self._opened()[0].meshes(faces)

    def reset(self) -> None:
        """Forget every face and person, as before another video. Ids are still never reused."""
        with self._lock:
            self._opened()[1].reset()

    def close(self) -> None:
        """Free the networks and buffers. Faces stay usable."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _opened(self) -> tuple[Components, TrackSet]:
        if self._open is None:
            raise ValueError("This Tracker is closed.")
        return self._open


def update_many(trackers: Sequence[Tracker], frames: Sequence[Frame | ImageLike | None]) -> list[list[Face]]:
    """Advance many videos by a frame each, with all their faces in shared batches.

    Args:
        trackers: One for each video, all with the same `model`, `device` and `stages`.
        frames: The next frame for each tracker, or None to leave that one as it is.

    Returns:
        Each tracker's faces, as from `Tracker.update`; an empty list where the frame was None.

    Raises:
        ValueError: The lengths differ, a tracker appears twice, the trackers are unlike, or a frame is refused.
    """
    if len(trackers) != len(frames):
        raise ValueError(f"There are {len(trackers)} trackers but {len(frames)} frames.")
    if len(set(trackers)) != len(trackers):
        raise ValueError("A tracker appears twice; each stream needs its own.")
    opened = [tracker._opened() for tracker in trackers]
    cascades = [components.cascade for components, _ in opened]
    if len({(cascade.model.digest, cascade.backend.device, cascade.stages) for cascade in cascades}) > 1:
        raise ValueError("Trackers that are updated together must have the same model, device and stages.")
    with ExitStack() as held:
        for tracker in sorted(trackers, key=id):
            held.enter_context(tracker._lock)
        fittings = [
            _advance(*each, frame, None) for each, frame in zip(opened, frames, strict=True) if frame is not None
        ]
        results = iter(run_together(cascades[0], fittings) if fittings else [])
    return [[] if frame is None else next(results) for frame in frames]


def _advance(
    components: Components, tracks: TrackSet, frame: Frame | ImageLike, time_s: float | None
) -> Fitting[list[Face]]:
    """Checks its input at once, before anything has changed."""
    if time_s is None and isinstance(frame, Frame):
        time_s = frame.time_s
    if time_s is not None and not math.isfinite(time_s):
        raise ValueError(f"time_s is {time_s}; expected a finite number of seconds.")
    # A caller's detector may want colour.
    image = (
        frame.for_tracking()
        if isinstance(frame, Frame) and not callable(components.options.detector)
        else components.cascade.backend.take(frame)
    )
    return tracks.advance(image, None if time_s is None else float(time_s))
