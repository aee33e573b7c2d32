"""Where a head is and which way it faces."""

import math
from dataclasses import dataclass

import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, read_only


@dataclass(frozen=True, eq=False)
class Pose:
    """The transform from the head's frame, whose origin is between the ears, to the camera's."""

    rotation: FloatArray
    """(3, 3), from the head's axes to the camera's."""
    position_mm: FloatArray
    """(3,), the point between the ears in the camera's frame."""

    @property
    def yaw_deg(self) -> float:
        """Positive when the nose turns to the image's right."""
        return float(geometry.euler_degrees(self.rotation)[0])

    @property
    def pitch_deg(self) -> float:
        """Positive when the nose turns up."""
        return float(geometry.euler_degrees(self.rotation)[1])

    @property
    def roll_deg(self) -> float:
        """Positive clockwise in the image."""
        return float(geometry.euler_degrees(self.rotation)[2])

    @property
    def matrix(self) -> FloatArray:
        """(4, 4), the rotation and the position in one."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.rotation, self.position_mm
        return matrix

    def relative_to(self, other: "Pose") -> "Pose":
        """This pose in the frame of another, such as a person's resting pose."""
        return Pose(
            read_only(other.rotation.T @ self.rotation),
            read_only(other.rotation.T @ (self.position_mm - other.position_mm)),
        )

    def __repr__(self) -> str:
        position = ", ".join(f"{value:.0f}" for value in self.position_mm)
        angles = f"yaw_deg={self.yaw_deg:.1f}, pitch_deg={self.pitch_deg:.1f}, roll_deg={self.roll_deg:.1f}"
        return f"Pose({angles}, position_mm=({position}))"


@dataclass(frozen=True)
class Sightline:
    """The cascade fits without perspective: it sees a head as a camera aimed straight at it would."""

    turn: FloatArray  # (3, 3), from that aimed camera's axes to the real one's
    pivot_mm: FloatArray  # (3,) in the real camera's frame
    intrinsics: tuple[float, float, float, float]  # fx, fy, cx, cy

    @classmethod
    def towards(cls, projection: FloatArray, x: float, y: float, pixels_per_mm: float) -> "Sightline":
        (fx, _, cx, _), (_, fy, cy, _), _ = projection.tolist()
        u, v = (x - cx) / fx, (y - cy) / fy
        length = math.sqrt(u * u + v * v + 1)
        # Off the axis, an image is stretched by `length` away from its centre; the fit's one scale takes up half.
        depth = math.sqrt(fx * fy * length) / pixels_per_mm
        entries = geometry.matrix_entries(length + 1, -v, u, 0)
        turn = np.array(entries).reshape(3, 3) / (2 * length * (length + 1))
        return cls(turn, np.array([u * depth, v * depth, depth]), (fx, fy, cx, cy))

    def along_rays(self, pixels: FloatArray, pixels_per_mm: float) -> FloatArray:
        """(N, 3) in the real camera's frame: each on the ray through its pixel, as deep as the aimed camera sees it."""
        fx, fy, cx, cy = self.intrinsics
        rays = pixels * np.array([1 / fx, 1 / fy, 0]) + np.array([-cx / fx, -cy / fy, 1])
        depths = pixels[:, 2] / np.float64(pixels_per_mm) + math.hypot(*self.pivot_mm.tolist())
        return np.asarray(rays * (depths / (rays @ self.turn[:, 2]))[:, None])
