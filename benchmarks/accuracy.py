"""Accuracy on still photos, beside MediaPipe in the same run. docs/benchmarks.md describes the folder and the scores.

python benchmarks/accuracy.py EVAL_FOLDER [--landmarker face_landmarker.task] [--only aflw2000,helen]
"""

import itertools
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import peer
import scoring
from eval_sets import labelled, padded, table
from scoring import TEMPLATE, best_match
from timing import parser_of_measures, timed

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.cli import brief_errors
from ddfa_rt.fitting.nose import NoseStart
from ddfa_rt.io.photos import photos_in
from ddfa_rt.model_folder import open_model

Finder = Callable[[UInt8Array], list[FloatArray]]
"""Gives the (68, 3) landmarks of each face in a photo."""
Options = dict[str, Any]
OPEN_EYE = 0.15  # The least gap between the lids, by the set's own points, as a share of the eye's width.


def bins(values: FloatArray, yaw: FloatArray) -> str:
    means = scoring.by_yaw(values, yaw)
    return " / ".join(f"{mean:.2f}" for mean in means) + f" = {np.mean(means):.2f}"


def aflw2000(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    aligner, (images, labels) = ddfa_rt.Aligner(**options), labelled(folder / "aflw2000")
    truth, angles = labels["landmarks"], labels["pitch_yaw_roll_deg"]
    faces = [face for (face,) in aligner.align_batch(images, geometry.bounding_box(truth)[:, None])]
    points, yaw = np.array([face.landmarks for face in faces]), angles[:, 1]
    print(f"  given the box: adapted NME {bins(scoring.errors(scoring.adapted(points, truth, TEMPLATE), truth), yaw)}")
    print(f"  given the box: unadapted NME {bins(scoring.errors(points, truth), yaw)}")
    pose = np.nanmean(scoring.pose_errors(np.array([face.pose.rotation for face in faces]), angles), 0)
    print("  pose error: pitch {:.2f}, yaw {:.2f}, roll {:.2f} = {:.2f} degrees".format(*pose, pose.mean()))
    for name, find in finders.items():
        points = np.array([best_match(find(image), true) for image, true in zip(images, truth, strict=True)])
        errors = scoring.errors(scoring.adapted(points, truth, TEMPLATE), truth)
        shares = " / ".join(f"{share:.1%}" for share in scoring.by_yaw(errors < 10, yaw))
        print(
            f"  {name}, detected: found {shares}; "
            f"adapted NME of those {bins(np.where(errors < 10, errors, np.nan), yaw)}"
        )


def helen(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    """The 2D points, outline included, with no box. expression.py scores the lips and lids of the mesh."""
    images, labels = labelled(folder / "helen")
    truth = labels["landmarks"][..., :2]
    found = {
        name: [[face.landmarks_2d for face in faces] for faces in aligner.align_batch(images)]
        for name, aligner in (
            ("ddfa-rt", ddfa_rt.Aligner(**options)),
            ("ddfa-rt, refined", ddfa_rt.Aligner(**options, refine=True)),
        )
    } | {name: list(map(find, images)) for name, find in finders.items() if name != "ddfa-rt"}
    for name, faces in found.items():
        points = np.array([best_match(each, true)[:, :2] for each, true in zip(faces, truth, strict=True)])
        errors = scoring.pupil_errors(scoring.adapted(points, truth, TEMPLATE[:, :2]), truth)
        print(
            f"  {name}: adapted, inner 51 {np.nanmean(errors[:, 17:]):.2f}, "
            f"all 68 {np.nanmean(errors):.2f} ({np.isfinite(errors[:, 0]).sum()} faces)"
        )


def closed_eyes(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    def blinks(images: list[UInt8Array], boxes: Any) -> FloatArray:
        faces = [face for (face,) in ddfa_rt.Aligner(**options).align_batch(images, np.array(boxes)[:, None])]
        return np.array([(face.blendshapes["eyeBlinkLeft"] + face.blendshapes["eyeBlinkRight"]) / 2 for face in faces])

    crops = [ddfa_rt.read_image(path) for path in photos_in(folder / "closed_eyes")]
    images, labels = labelled(folder / "helen")
    shut = blinks(crops, [(0, 0, crop.shape[1], crop.shape[0]) for crop in crops])
    opened = blinks(images, geometry.bounding_box(labels["landmarks"]))
    eyes = labels["landmarks"][:, 36:48, :2].reshape(-1, 2, 6, 2)
    gaps, widths = (np.linalg.norm(eyes[:, :, a] - eyes[:, :, b], axis=-1) for a, b in (([1, 2], [5, 4]), ([0], [3])))
    print(f"  eyeBlink > 0.5 on {np.sum(shut > 0.5)} of {len(shut)} with shut eyes")
    for name, others in (("all", opened), ("the open-eyed", opened[(gaps / widths).mean((1, 2)) > OPEN_EYE])):
        right = np.concatenate([shut > 0.5, others <= 0.5]).mean()
        print(f"  and on {np.sum(others > 0.5)} of {name} {len(others)} in Helen: {right:.1%} right")
    print(f"  median eyeBlink: {np.median(shut):.2f} shut, {np.median(opened):.2f} in Helen")


def wider(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    photos = json.loads((folder / "wider/boxes.json").read_text())
    for name, find in finders.items():
        hits, false = [], 0
        for file, listed in photos.items():
            boxes = np.array(listed, float).reshape(-1, 4)
            found = np.array(
                [geometry.bounding_box(face) for face in find(ddfa_rt.read_image(folder / "wider" / file))]
            ).reshape(-1, 4)
            matches = scoring.overlap(boxes[:, None], found[None]) > 0.3
            hits += np.asarray(matches.any(1))[geometry.box_size(boxes) >= 48].tolist()
            false += (~matches.any(0)).sum()
        print(
            f"  {name}: {np.mean(hits):.1%} of {len(hits)} faces of 48 px and more; "
            f"{false / len(photos):.3f} false a photo"
        )


def fairface(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    rows = table(folder / "fairface/groups.csv")
    for name, find in finders.items():
        found = defaultdict(list)
        for row in rows:
            found[row["race"]].append(bool(find(padded(ddfa_rt.read_image(folder / "fairface" / row["file"])))))
        print(f"  {name}: " + ", ".join(f"{group} {np.mean(hits):.1%}" for group, hits in sorted(found.items())))


def confidence(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    """With boxes moved by up to a face's size, so that many fits fail."""
    images, labels = labelled(folder / "aflw2000")
    truth, boxes = labels["landmarks"], geometry.bounding_box(labels["landmarks"])
    boxes += np.tile(np.random.default_rng(0).uniform(-1, 1, (len(boxes), 2)), 2) * geometry.box_size(boxes)[:, None]
    faces = [face for (face,) in ddfa_rt.Aligner(**options).align_batch(images, boxes[:, None])]
    right = scoring.errors(np.array([face.landmarks for face in faces]), truth) < 12
    stated = np.array([face.confidence for face in faces])
    gaps = []
    for low, high in itertools.pairwise((0, 0.1, 0.5, 0.9, 1.0)):
        within = (stated > low) & (stated <= high)
        print(
            f"  {low} to {high}: mean {stated[within].mean():.2f}; {right[within].mean():.0%} of {within.sum()} right"
        )
        gaps.append(abs(stated[within].mean() - right[within].mean()))
    print(f"  the largest gap between the two is {100 * np.nanmax(gaps):.0f} points")


def covered(image: UInt8Array, points: FloatArray) -> UInt8Array:
    """A grey box over some landmarks, with a margin."""
    margin = 0.12 * np.ptp(points[:, :2], axis=0).max()
    x0, y0, x1, y1 = np.maximum(geometry.bounding_box(points) + margin * np.array([-1, -1, 1, 1]), 0).astype(int)
    image = image.copy()
    image[y0:y1, x0:x1] = 110
    return image


def starts(folder: Path, options: Options, finders: dict[str, Finder]) -> None:
    """The cascade's starts, alone and with the stages after them. Our own depth is reversed to match the set's."""
    images, labels = labelled(folder / "aflw2000")
    truth, yaw = labels["landmarks"], labels["pitch_yaw_roll_deg"][:, 1]
    boxes = geometry.bounding_box(truth)[:, None]
    views = [ddfa_rt.read_image(path) for path in photos_in(folder / "london")]
    found = ddfa_rt.Aligner(**options).align_batch(views)
    view_boxes = [
        [faces[0].box if faces else (0, 0, *view.shape[1::-1])] for view, faces in zip(views, found, strict=True)
    ]
    for stages, init in itertools.product((0, None), ("box", "nose", "nose-width")):
        chosen: Options = options | {"init": init, "stages": stages}
        aligner = ddfa_rt.Aligner(**chosen)

        def landmarks(photos: list[UInt8Array], where: Any, aligner: ddfa_rt.Aligner = aligner) -> FloatArray:
            return np.array([face.landmarks for (face,) in aligner.align_batch(photos, where)])

        def score(photos: list[UInt8Array]) -> str:
            return bins(scoring.errors(scoring.adapted(landmarks(photos, boxes), truth, TEMPLATE), truth), yaw)

        took = np.median([timed(aligner.align, image, box)[0] for image, box in zip(images, boxes, strict=True)])
        truth_error = scoring.ground_truth_error(landmarks(images, boxes) * [1, 1, -1], truth)
        cross_view = scoring.cross_view_error(landmarks(views, view_boxes).reshape(-1, 5, 68, 3))
        print(
            f"  {init}, {'no' if stages == 0 else 'all'} stages: {took:.3f} ms; NME {score(images)}; "
            f"GTE {truth_error:.2f}; cross-view {cross_view:.2f}"
        )
        for part, points in (("eyes", slice(36, 48)), ("mouth", slice(48, 68))) if stages is None else ():
            hidden = [covered(image, true[points]) for image, true in zip(images, truth, strict=True)]
            print(f"    {part} covered: NME {score(hidden)}")
    finder, hits = NoseStart(open_model(options["model"])), []
    for image, box, true in zip(images, boxes, truth, strict=True):
        ((x, y, side, _),), (present,) = finder.find(image, geometry.box_square(box))
        hits.append(present and np.abs(true[30, :2] - (x, y)).max() < side / 2)
    print(
        f"  the nose's square holds its true tip in "
        f"{np.mean(np.array(hits)[np.abs(yaw) < 60]):.1%} of photos under 60 degrees"
    )


def main() -> None:
    parser = parser_of_measures(__doc__, (aflw2000, helen, closed_eyes, wider, fairface, confidence, starts))
    parser.add_argument("--stages", type=int)
    parser.add_argument("--device", default="cpu")
    peer.add_arguments(parser)
    arguments = parser.parse_args()
    options = {"model": arguments.model, "stages": arguments.stages, "device": arguments.device, "max_faces": 64}
    aligner = ddfa_rt.Aligner(**options)
    finders: dict[str, Finder] = {"ddfa-rt": lambda image: [face.landmarks for face in aligner.align(image)]}
    finders |= {name: make(still=True, max_faces=64).landmarks for name, make in peer.available(arguments).items()}
    for measure in arguments.only:
        print(measure.__name__)
        measure(arguments.folder, options, finders)


if __name__ == "__main__":
    with brief_errors("accuracy.py"):
        main()
