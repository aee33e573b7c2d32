"""What an effect stands on: MediaPipe's points, the profile's outline, and the time that paint takes.

python benchmarks/effects.py EVAL_FOLDER [--landmarker face_landmarker.task] [--only mediapipe_points,profile,lipstick]
"""

from itertools import islice
from pathlib import Path

import cv2
import eval_sets
import numpy as np
import peer
import scoring
from readers import Readers, Theirs, run_measures
from timing import parser_of_measures, timed
from visibility import ours

import ddfa_rt
from ddfa_rt import maps
from ddfa_rt.base import geometry
from ddfa_rt.base.rasteriser import FAR, render
from ddfa_rt.cli import brief_errors

MEDIAPIPE_PARTS: dict[str, slice | list[int]] = {
    "all": slice(None),
    "lips": peer.LANDMARKS[48:],
    "lids": peer.LANDMARKS[36:48],
    "irises": slice(468, None),
    "jaw": peer.LANDMARKS[:17],
}
CFP_PARTS = {"nose": [18, 19, 20, 21], "lips": [26, 28], "chin": [7, 8]}  # Those of its points that are on the outline.
CFP_BRIDGE, CFP_CHIN, OUTLINE_PX = 18, 7, 400
LIPSTICK_CLIPS, LIPSTICK_FRAMES = ("webcam.mp4", "expressions.mp4"), 150


def mediapipe_points(folder: Path, readers: Readers) -> None:
    """On Helen, with no box and no adaptation, where both find the labelled face."""
    teacher = next((reader.still for reader in readers if isinstance(reader, Theirs)), None)
    if teacher is None:
        print("  needs --landmarker")
        return
    images, labels = eval_sets.labelled(folder / "helen")
    errors = []
    for image, truth, faces in zip(images, labels["landmarks"][..., :2], ours(readers).photos(images), strict=True):
        height, width = image.shape[:2]
        theirs = [
            [(p.x * width - 0.5, p.y * height - 0.5) for p in face] for face in teacher.process(peer.as_rgb(image))
        ]
        pupils = scoring.pupil_distances(truth[None])[0]
        pair = [
            next((points for points in found if np.linalg.norm(points[4] - truth[30]) < pupils / 2), None)
            for found in ([face.mediapipe_landmarks[:, :2] for face in faces], np.array(theirs))
        ]
        if pair[0] is not None and pair[1] is not None:
            errors.append(100 * np.linalg.norm(pair[0] - pair[1], axis=1) / pupils)
    print(f"  {len(errors)} of {len(images)} photos; mean distance in per cent of the pupils':")
    print("  " + "; ".join(f"{name} {np.array(errors)[:, part].mean():.2f}" for name, part in MEDIAPIPE_PARTS.items()))


def profile(folder: Path, readers: Readers) -> None:
    """CFP's points from the outline of our head, given their box. Every photo counts."""
    gaps = []
    for row in eval_sets.table(folder / "cfp_profile/labels.csv"):
        image = ddfa_rt.read_image(folder / "cfp_profile" / row.pop("file"))
        truth = np.array(list(row.values()), float).reshape(-1, 2)
        ((face,),) = ours(readers).photos([image], geometry.bounding_box(truth).tolist())
        scale = OUTLINE_PX / 2 / np.linalg.norm(truth[CFP_BRIDGE] - truth[CFP_CHIN])
        shift = OUTLINE_PX / 2 - scale * truth[[CFP_BRIDGE, CFP_CHIN]].mean(0)
        points = scale * face.head.vertices + [*shift, 0]
        inside = render(points, face.head.triangles, points[:, :1], (OUTLINE_PX, OUTLINE_PX))[1] < FAR
        within, beyond = (cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 0) for mask in (inside, ~inside))
        columns, rows = (scale * truth + shift).round().astype(int).clip(0, OUTLINE_PX - 1).T
        gaps.append(100 * np.where(inside, within - 0.5, 0.5 - beyond)[rows, columns] / (OUTLINE_PX / 2))
    print(f"  {len(gaps)} photos, in per cent of the distance from the nose's bridge to the chin:")
    for name, part in CFP_PARTS.items():
        signed = np.array(gaps)[:, part]
        print(f"  {name}: {np.abs(signed).mean():.2f} from the outline; ours is {signed.mean():+.2f} further out")


def lipstick(folder: Path, readers: Readers) -> None:
    """Each clip is enlarged to 720 rows and padded to 1280 columns. `draw` includes making the mesh and the copy."""
    texture = np.dstack([np.full((512, 512, 3), (40, 10, 140)), 140 * maps.uv_mask("lips")]).astype(np.uint8)
    for clip in LIPSTICK_CLIPS:
        tracker, rows = ddfa_rt.Tracker(**ours(readers).options), []
        with ddfa_rt.read_video(folder / "video" / clip) as video:
            for frame in islice(video, LIPSTICK_FRAMES):
                image, width = np.zeros((720, 1280, 3), np.uint8), 720 * frame.image.shape[1] // len(frame.image)
                image[:, :width] = cv2.resize(frame.image, (width, 720))
                tracking_ms, faces = timed(tracker.update, image)
                painting_ms, _ = timed(lambda *both: ddfa_rt.draw(*both, texture=texture), image, faces)
                rows += [(tracking_ms, painting_ms, face.box[2] - face.box[0]) for face in faces]
        tracked, painted, size = np.median(rows, axis=0)
        print(f"  {clip}, face {size:.0f} px: {painted:.2f} ms, {painted / tracked:.2f} × a frame's {tracked:.2f} ms")


if __name__ == "__main__":
    with brief_errors("effects.py"):
        run_measures(parser_of_measures(__doc__, [mediapipe_points, profile, lipstick]))
