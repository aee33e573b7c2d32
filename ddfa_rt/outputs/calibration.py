"""A person's own rest and range, and a head as it is measured against them."""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.base.pending import PathName, whole_file
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.layout import EXPRESSION
from ddfa_rt.outputs.base import FileOutput
from ddfa_rt.outputs.following import Follower

FORMAT = 1
REST_S = 1.0
HIGHEST_REST = 0.8
LEAST_RANGE = 0.15  # A shape that moved less was not shown, and stretching it would only enlarge noise.
LOOKS, OPPOSITE_LOOKS = (
    [BLENDSHAPES.index(f"eyeLook{way}{side}") for way in ways for side in ("Left", "Right")]
    for ways in (("In", "Out", "Up", "Down"), ("Out", "In", "Down", "Up"))
)


class Head(NamedTuple):
    """What a calibration changes.

    Attributes:
        rotation: (3, 3), as in `Pose`.
        position_mm: (3,), as in `Pose`.
        blendshapes: (52,) in the order of `BLENDSHAPES`.
    """

    rotation: FloatArray
    position_mm: FloatArray
    blendshapes: FloatArray

    @classmethod
    def of(cls, face: Face) -> Self:
        """A face's own, as it was seen."""
        return cls(face.pose.rotation, face.pose.position_mm, face.parameters[EXPRESSION])


@dataclass(frozen=True, eq=False)
class Calibration:
    """One person's resting pose and face, and how far each of their blendshapes goes. `CalibrationWriter` makes one.

    Attributes:
        rest: The head at rest.
        peaks: (52,) the value of each blendshape that is to count as 1.
    """

    rest: Head
    peaks: FloatArray

    @classmethod
    def load(cls, path: PathName) -> Self:
        """Read a calibration's JSON file.

        Raises:
            ValueError: The file is no calibration, or is from a later release.
        """
        content = Path(path).read_bytes()
        try:
            fields = json.loads(content)
            if fields["format"] > FORMAT:
                raise ValueError(f"its format is {fields['format']}, and this ddfa-rt reads up to {FORMAT}")
            ranges = np.array([fields["blendshapes"][name] for name in BLENDSHAPES], float).reshape(-1, 2)
            rotation = np.array(fields["rotation"], float).reshape(3, 3)
            position = np.array(fields["position_mm"], float).reshape(3)
            if not (np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.isfinite(position).all()):
                raise ValueError("its rotation or position is damaged")
            for name, (rest, peak) in zip(BLENDSHAPES, ranges, strict=True):
                if not 0 <= rest < peak <= 1:
                    raise ValueError(f"{name} is [{rest}, {peak}]; expected a rest below a peak, both in 0..1")
        except (ValueError, KeyError, TypeError) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} cannot be read as a calibration: {why}.") from None
        return cls(Head(rotation, position, ranges[:, 0]), ranges[:, 1])

    def save(self, path: PathName, *, overwrite: bool = False) -> None:
        """Write it as JSON.

        Raises:
            FileExistsError: The file exists, and `overwrite` is off.
        """
        with whole_file(path, overwrite) as pending:
            pending.write_text(self._json(), encoding="ascii")

    def apply(self, head: Head) -> Head:
        """The pose relative to the resting one, and each blendshape from 0 at its rest to 1 at its peak."""
        rest = self.rest
        moved = head.blendshapes - rest.blendshapes
        shapes = moved / (self.peaks - rest.blendshapes)
        shapes[LOOKS] = moved[LOOKS] - moved[OPPOSITE_LOOKS]  # From a rest that looks down, straight ahead is up.
        position = (head.position_mm - rest.position_mm) @ rest.rotation
        return Head(rest.rotation.T @ head.rotation, position, np.minimum(np.maximum(shapes, 0), 1))

    def _json(self) -> str:
        """A line for each blendshape, so that it can be edited."""
        ranges = np.column_stack([self.rest.blendshapes, self.peaks]).astype(float).round(4).tolist()
        lines = ",\n".join(f'  "{name}": {pair}' for name, pair in zip(BLENDSHAPES, ranges, strict=True))
        return (
            f'{{\n "format": {FORMAT},\n "rotation": {self.rest.rotation.round(6).tolist()},\n'
            f' "position_mm": {self.rest.position_mm.round(1).tolist()},\n "blendshapes": {{\n{lines}\n }}\n}}\n'
        )


class Neutral:
    """Takes a person's first second as their rest. Their range is that of an `earlier` calibration, or the whole."""

    calibration: Calibration  # From the first head on.

    def __init__(self, earlier: Calibration | None = None) -> None:
        self._peaks = earlier.peaks if earlier else np.ones(len(BLENDSHAPES))
        self._start_s: float | None = None
        self._heads: list[Head] = []

    def apply(self, head: Head, time_s: float) -> Head:
        if self._start_s is None or (self._heads and 0 <= time_s - self._start_s < REST_S):
            self._start_s = time_s if self._start_s is None else self._start_s
            self._heads.append(head)
            # Medians, so that a blink does not become part of the resting face.
            rotation, position, shapes = (np.median(part, axis=0) for part in zip(*self._heads, strict=True))
            left, _, right = np.linalg.svd(rotation)
            rest = Head(left @ right, position, np.minimum(shapes, HIGHEST_REST))
            self.calibration = Calibration(rest, np.maximum(self._peaks, rest.blendshapes + LEAST_RANGE))
        else:
            self._heads.clear()
        return self.calibration.apply(head)


class CalibrationWriter(FileOutput):
    """Saves the `Calibration` of a person who rests for a second, and then makes each face as far as they can.

    With several people in view, it takes the one that the senders would follow.

    Args:
        path: The JSON file to write.
        overwrite: Whether a file of that name may be replaced.

    Raises:
        FileExistsError: The file exists, and `overwrite` is off.
        ValueError: On closing, if no face was seen.
    """

    def __init__(self, path: PathName, *, overwrite: bool = False) -> None:
        super().__init__(path, overwrite)
        self._follower, self._neutral = Follower(), Neutral()
        self._latest: deque[FloatArray] = deque(maxlen=3)
        self._highest = np.zeros(len(BLENDSHAPES))

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        if face := self._follower.choose(faces, frame.time_s):
            self._neutral.apply(head := Head.of(face), frame.time_s)
            self._latest.append(head.blendshapes)
            self._highest = np.maximum(self._highest, np.median(self._latest, axis=0))  # One odd frame sets no peak.

    def _finish(self) -> None:
        if not self._latest:
            raise ValueError(f"{self._file.name} was not written: no face was seen.")
        calibration = self._neutral.calibration
        peaks = np.where(self._highest - calibration.rest.blendshapes < LEAST_RANGE, 1, np.minimum(self._highest, 1))
        peaks[LOOKS] = 1  # These are angles, and are not stretched.
        self._file.path.write_text(replace(calibration, peaks=peaks)._json(), encoding="ascii")
