"""What a run found."""

from collections.abc import Sequence
from dataclasses import dataclass

from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.outputs.base import Output


@dataclass
class Span:
    """When one id was first and last seen, and in how many frames."""

    first_s: float
    last_s: float
    frames: int = 0


class Summary(Output):
    """Counts frames and faces. `str()` gives each id's time span and share of the frames.

    Attributes:
        frames: How many were written.
        frames_with_a_face: How many of those had one.
        tracks: Each id's `Span`.
    """

    def __init__(self) -> None:
        self.frames = self.frames_with_a_face = 0
        self.tracks: dict[int, Span] = {}

    def write(self, frame: Frame, faces: Sequence[Face]) -> None:
        self.frames += 1
        self.frames_with_a_face += bool(faces)
        for face in faces:
            span = self.tracks.setdefault(face.id, Span(frame.time_s, frame.time_s))
            span.last_s = frame.time_s
            span.frames += 1

    def __str__(self) -> str:
        lines = [f"{self.frames} frames, {self.frames_with_a_face} with a face"]
        for face_id, span in self.tracks.items():
            lines.append(
                f"  face {face_id}: {span.first_s:.2f} to {span.last_s:.2f} s, "
                f"in {span.frames / self.frames:.1%} of frames"
            )
        return "\n".join(lines)
