"""MediaPipe Face Mesh, the peer, giving the same 68 landmarks."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from ddfa_rt.base.arrays import FloatArray, UInt8Array

# Its nearest point to each of ours. Scores are adapted, so that the small differences of definition do not count.
LANDMARKS = [
    *(127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 98, 97, 2, 326, 327),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
]


def installed() -> bool:
    if not (found := find_spec("mediapipe") is not None):
        print("MediaPipe is not installed, so the peer is left out. Install the [mediapipe] extra.")
    return found


class Peer:
    def __init__(self, *, still: bool = False, max_faces: int = 1) -> None:
        import mediapipe

        self.mesh = mediapipe.solutions.face_mesh.FaceMesh(
            static_image_mode=still, max_num_faces=max_faces, refine_landmarks=True
        )

    def points(self, bgr: UInt8Array) -> list[FloatArray]:
        """(478, 3) pixels for each face."""
        height, width = bgr.shape[:2]
        faces: Any = self.mesh.process(np.ascontiguousarray(bgr[..., ::-1])).multi_face_landmarks or []
        return [
            np.array([(p.x, p.y, p.z) for p in face.landmark]) * [width, height, width] - [0.5, 0.5, 0]
            for face in faces
        ]

    def landmarks(self, bgr: UInt8Array) -> list[FloatArray]:
        return [points[LANDMARKS] for points in self.points(bgr)]
