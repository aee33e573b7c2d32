"""Make the sample clip, and the README's picture of it, by profiling NASA's public-domain portrait of Eileen Collins.

python tools/make_sample.py
"""

from pathlib import Path

import cv2
import numpy as np
import skimage.data

import ddfa_rt
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.io.photos import write_image
from ddfa_rt.outputs import OverlayWriter
from ddfa_rt.training.synthesis import canvas, profiling

SIZE, MM_PER_PIXEL, FRAMES, FPS = 352, 1.0, 120, 30
PICTURED_FRAMES = (90, 72, 0, 12, 30)


def turned_portrait(photo: UInt8Array, face: ddfa_rt.Face, yaw_deg: float) -> UInt8Array:
    model, parameters = face.face_model, face.parameters
    if yaw_deg < 0:  # Profiling turns to the right.
        photo, parameters = photo[:, ::-1], model.mirrored(parameters, photo.shape[1])
    before, to_photo = canvas.upright(parameters, SIZE, MM_PER_PIXEL)
    warp = profiling.profile(model, before, profiling.turned(before, abs(yaw_deg), 0), SIZE, np.zeros(3))
    source = cv2.transform(warp.source, to_photo)
    image = cv2.remap(photo, source[..., 0], source[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(image[:, ::-1] if yaw_deg < 0 else image, np.uint8)


def main() -> None:
    photo = skimage.data.astronaut()[..., ::-1]
    face = ddfa_rt.Aligner().align(photo)[0]
    with OverlayWriter(ddfa_rt.SAMPLE_VIDEO, overwrite=True) as clip:
        for index in range(FRAMES):
            clip.write(
                ddfa_rt.Frame(
                    turned_portrait(photo, face, 82 * np.sin(2 * np.pi * index / FRAMES)), index / FPS, index
                ),
                [],
            )
    tracker = ddfa_rt.Tracker()
    overlays = [ddfa_rt.draw(frame, tracker.update(frame)) for frame in ddfa_rt.read_video(ddfa_rt.SAMPLE_VIDEO)]
    write_image(
        Path(__file__).parents[1] / "docs/overlay.jpg",
        np.hstack([overlays[index][30:-50, 50:-50] for index in PICTURED_FRAMES]),
        ".jpg",
    )


if __name__ == "__main__":
    main()
