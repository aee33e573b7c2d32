"""Pin 3D glasses to each face, through its metric pose and the camera's projection. The head hides their far side.

python demos/glasses.py [SOURCE]
"""

import sys

import cv2
import numpy as np

import ddfa_rt
from ddfa_rt.maps import depth_map
from ddfa_rt.outputs import Window

SUNK_MM = 3  # The frame may press this far into the skin and still show.


def glasses(face: ddfa_rt.Face) -> list[np.ndarray]:
    """Curves in the head's own frame, in millimetres: x to the person's left, y down, z backwards."""
    points = face.landmarks_mm
    bridge = points[27] * [0, 1, 1] + [0, 0, -6]
    angles = np.linspace(0, 2 * np.pi, 33)
    curves = [bridge + np.array([[-8, 0, 0], [0, -2, 0], [8, 0, 0]])]
    for side, jaw_top in ((1, 16), (-1, 0)):
        rim = bridge + np.column_stack(
            [side * (33 + 25 * np.cos(angles)), 4 + 18 * np.sin(angles), 5 + 5 * np.cos(angles)]
        )
        curves.append(rim)
        ear = points[jaw_top] + [side * 5, -4, 22]
        hinge = [0.95 * ear[0], rim[0, 1] - 4, rim[0, 2] + 8]
        curves.append(np.vstack([rim[0], np.linspace(hinge, ear, 30)]))
    return curves


def dress(image: np.ndarray, face: ddfa_rt.Face, heads_mm: np.ndarray) -> None:
    """`heads_mm` is the depth of the heads at each pixel."""
    head_to_pixels = face.camera.projection_matrix() @ face.pose.matrix
    thickness = max(round((face.box[3] - face.box[1]) / 45), 1)
    for curve in glasses(face):
        projected = np.column_stack([curve, np.ones(len(curve))]) @ head_to_pixels.T
        pixels, depths = projected[:, :2] / projected[:, 2:], projected[:, 2]
        columns, rows = np.clip(pixels.round().astype(int), 0, np.subtract(heads_mm.shape[::-1], 1)).T
        hidden = heads_mm[rows, columns] < depths - SUNK_MM
        pieces = np.stack([pixels[:-1], pixels[1:]], 1)[~(hidden[:-1] | hidden[1:])]
        cv2.polylines(
            image, list(np.round(16 * pieces).astype(np.int32)), False, (40, 30, 200), thickness, cv2.LINE_AA, shift=4
        )


def main(name: str = "0") -> None:
    source = ddfa_rt.SAMPLE_VIDEO if name == "sample" else int(name) if name.isdecimal() else name
    with ddfa_rt.read_video(source) as video, Window("glasses") as window:
        tracker = ddfa_rt.Tracker()
        for frame in video:
            faces = tracker.update(frame)
            heads_mm = depth_map(faces, frame.image.shape, head=True)
            for face in faces:
                dress(frame.image, face, heads_mm)
            window.show(frame.image, frame.time_s)
            if window.dismissed:
                break


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"glasses.py: {error}")
    except KeyboardInterrupt:
        pass
