"""Each action at its extreme, drawn on people whom training never saw. Needs SciPy.

python benchmarks/channels.py EVAL_FOLDER ict_facekit.npz [--yaws 0,45,75]
"""

from pathlib import Path

import cv2
import eval_sets
import numpy as np
from timing import parser_for

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, UInt8Array
from ddfa_rt.cli import brief_errors
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.regions import channels
from ddfa_rt.networks.architecture import CloseLook
from ddfa_rt.training.labels.close_ups import MM_PER_PIXEL, SIZE, blank_label
from ddfa_rt.training.synthesis import profiling
from ddfa_rt.training.synthesis.canvas import upright
from ddfa_rt.training.synthesis.reexpression import Reexpression
from ddfa_rt.training.synthesis.scanned_head import ScannedHead
from ddfa_rt.training.synthesis.wrinkles import Wrinkles

# What a face cannot do without.
WITH: dict[str, dict[str, float]] = {
    "mouthClose": {"jawOpen": 1},
    "tongueOut": {"jawOpen": 0.3},
    **{f"jaw{way}": {"jawOpen": 0.15} for way in ("Left", "Right", "Forward")},
    **{f"eyeLook{way}{side}": {f"eyeLook{way}": 1} for way in ("Up", "Down") for side in ("Left", "Right")},
    **{f"eyeLook{one}Left": {f"eyeLook{other}Right": 1} for one, other in (("In", "Out"), ("Out", "In"))},
    **{f"eyeLook{one}Right": {f"eyeLook{other}Left": 1} for one, other in (("In", "Out"), ("Out", "In"))},
}
ENOUGH = 0.7


def expression(**actions: float) -> Float32Array:
    values = np.zeros(len(ddfa_rt.BLENDSHAPES), np.float32)
    for action, value in actions.items():
        values[channels(action)] = value
    return values


def renderer_for(scan: Path) -> Reexpression:
    model = open_model().face_model
    return Reexpression(ScannedHead(scan, model), model, CloseLook(), Wrinkles(8, np.random.default_rng(0)))


class Actor:
    """The resting face in a portrait, which then makes any expression."""

    def __init__(self, renderer: Reexpression, photo: UInt8Array, face: ddfa_rt.Face) -> None:
        label = blank_label(0)
        label["fit"], to_photo = upright(face.parameters, SIZE, MM_PER_PIXEL)
        self.resting = label["landmarks"] = cv2.transform(
            face.landmarks[None, :, :2], cv2.invertAffineTransform(to_photo)
        )[0]
        grey = cv2.warpAffine(photo[..., 1], to_photo, (SIZE, SIZE), flags=cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC)
        self._renderer = renderer
        self._sitter = renderer.sitter(
            np.asarray(grey, np.uint8), label, 0, np.random.default_rng(0), keeps_mouth=False
        )

    def __call__(
        self, yaw_deg: float = 0, seed: int = 0, **actions: float
    ) -> tuple[UInt8Array, FloatArray, FloatArray]:
        """The picture, its landmarks and its irises."""
        pose, random = profiling.turned(self._sitter.pose, yaw_deg, 0), np.random.default_rng(seed)
        return self._renderer.render(self._sitter, expression(**actions), pose, True, random)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("scan", type=Path)
    parser.add_argument("--yaws", default="0,45,75")
    parser.add_argument("--people", type=int, default=25)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    aligner, renderer = ddfa_rt.Aligner(model=arguments.model), renderer_for(arguments.scan)
    photos = eval_sets.london_fronts(arguments.folder)[: arguments.people]
    actors = [Actor(renderer, photo, aligner.align(photo)[0]) for photo in photos]
    for yaw in map(float, arguments.yaws.split(",")):
        medians = {}
        for name in ddfa_rt.BLENDSHAPES:
            both = name.removesuffix("Left").removesuffix("Right")
            paired = both not in (name, "jaw", "mouth")
            if paired and name.endswith("Left") and yaw > 30:  # That side has turned away.
                continue
            actions = {both if paired and name not in WITH else name: 1.0} | WITH.get(name, {})
            takes = [actor(yaw, seed, **actions) for seed, actor in enumerate(actors)]
            faces = aligner.align_batch(
                [take[0] for take in takes], [[geometry.bounding_box(take[1]).tolist()] for take in takes]
            )
            medians[name] = float(np.median([face.blendshapes[name] for (face,) in faces]))
        short = ", ".join(f"{name} {value:.2f}" for name, value in medians.items() if value < ENOUGH)
        reached = sum(value >= ENOUGH for value in medians.values())
        print(f"yaw {yaw:g}: {reached} of {len(medians)} medians reach {ENOUGH}. Short: {short or 'none'}")


if __name__ == "__main__":
    with brief_errors("channels.py"):
        main()
