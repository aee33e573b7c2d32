"""ddfa-rt and the Face Landmarker behind one interface, so that a measure is written once for both."""

import argparse
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import peer

import ddfa_rt
from ddfa_rt.base.arrays import FloatArray, UInt8Array

AnyFace = ddfa_rt.Face | peer.LandmarkerFace
Faces = Sequence[AnyFace]
# The actions that each side of the face makes by itself. jawLeft and mouthLeft are directions, not sides.
PAIRED = sorted({name.removesuffix("Left") for name in ddfa_rt.BLENDSHAPES if name.endswith("Left")} - {"jaw", "mouth"})


class Ours:
    """With default options."""

    name = "ddfa-rt"

    def __init__(self, model: str | None) -> None:
        self.options: dict[str, Any] = {"model": model, "device": "cpu"}
        self.aligner = ddfa_rt.Aligner(**self.options)

    def photos(self, images: Sequence[UInt8Array], box: Sequence[float] | None = None) -> list[list[ddfa_rt.Face]]:
        return self.aligner.align_batch(images, None if box is None else [[box]] * len(images))

    def follower(self, **options: Any) -> Callable[[ddfa_rt.Frame], Faces]:
        return ddfa_rt.Tracker(**self.options, **options).update


class Theirs:
    """At its best: looking for one face. It cannot be given a box."""

    name = "Landmarker"

    def __init__(self, task: Path) -> None:
        self.task, self.still = task, peer.Landmarker(task, still=True)

    def photos(self, images: Sequence[UInt8Array], box: Sequence[float] | None = None) -> list[Faces]:
        return [self.still.faces(image) for image in images]

    def follower(self, **options: Any) -> Callable[[ddfa_rt.Frame], Faces]:
        landmarker = peer.Landmarker(self.task, **options)
        return lambda frame: landmarker.faces(frame.image, frame.time_s)


Readers = Sequence[Ours | Theirs]


def run_measures(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """Run what the command line chose from a `parser_of_measures`, and return its arguments."""
    peer.add_arguments(parser)
    arguments = parser.parse_args()
    readers: list[Ours | Theirs] = [Ours(arguments.model)]
    if "Landmarker" in peer.available(arguments):
        readers.append(Theirs(arguments.landmarker))
    for measure in arguments.only:
        print(measure.__name__, flush=True)
        measure(arguments.folder, readers)
    return arguments


def in_video(readers: Readers, path: Path, frames: int | None = None) -> dict[str, list[Faces]]:
    """Each reader's faces in each frame, from one decoding."""
    followers = {reader.name: reader.follower() for reader in readers}
    with ddfa_rt.read_video(path) as video:
        found = [[follow(frame) for follow in followers.values()] for frame in islice(video, frames)]
    return {name: [faces[place] for faces in found] for place, name in enumerate(followers)}


def channels(found: Sequence[Faces]) -> dict[str, FloatArray]:
    """Each blendshape of each picture's first face, NaN with no face. "browDown" and its like are both sides' mean."""
    shapes = [faces[0].blendshapes if faces else {} for faces in found]
    values = {name: np.array([each.get(name, np.nan) for each in shapes]) for name in ddfa_rt.BLENDSHAPES}
    return values | {name: (values[name + "Left"] + values[name + "Right"]) / 2 for name in PAIRED}


def eye_blinks(found: Sequence[Faces]) -> FloatArray:
    """(N, 2), the subject's left eye first."""
    values = channels(found)
    return np.column_stack([values["eyeBlinkLeft"], values["eyeBlinkRight"]])
