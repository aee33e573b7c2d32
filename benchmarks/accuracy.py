"""Accuracy on still photos, beside MediaPipe in the same run. docs/benchmarks.md describes the folder and the scores.

    python benchmarks/accuracy.py EVAL_FOLDER [--only aflw2000,helen]
"""

import argparse
import csv
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import peer
import scoring

import ddfa_rt
from ddfa_rt import geometry
from ddfa_rt.arrays import FloatArray, UInt8Array
from ddfa_rt.cli.main import brief_errors
from ddfa_rt.io.photos import photos_in
from ddfa_rt.model_folder import open_model

Finder = Callable[[UInt8Array], list[FloatArray]]
"""Gives the (68, 3) landmarks of each face in a photo."""
TEMPLATE = open_model().face_model.landmarks.mean


def labelled(folder: Path) -> tuple[list[UInt8Array], dict[str, Any]]:
    with np.load(folder / "labels.npz") as labels:
        return [ddfa_rt.read_image(folder / name) for name in labels["files"]], dict(labels)


def padded(image: UInt8Array) -> UInt8Array:
    border = round(0.3 * len(image))
    return np.pad(image, ((border, border), (border, border), (0, 0)), constant_values=110)


def best_match(faces: list[FloatArray], truth: FloatArray) -> FloatArray:
    """The face that overlaps the true one most; NaN if none does."""
    overlaps = [scoring.overlap(geometry.bounding_box(face), geometry.bounding_box(truth)) for face in faces]
    return faces[int(np.argmax(overlaps))] if max(overlaps, default=0) > 0 else np.full((68, 3), np.nan)


def bins(values: FloatArray, yaw: FloatArray) -> str:
    means = scoring.by_yaw(values, yaw)
    return " / ".join(f"{mean:.2f}" for mean in means) + f" = {np.mean(means):.2f}"


def aflw2000(folder: Path, aligner: ddfa_rt.Aligner, finders: dict[str, Finder]) -> None:
    images, labels = labelled(folder)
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
        print(f"  {name}, detected: found {shares}; adapted NME of those {bins(np.where(errors < 10, errors, np.nan), yaw)}")


def helen(folder: Path, aligner: ddfa_rt.Aligner, finders: dict[str, Finder]) -> None:
    images, labels = labelled(folder)
    truth = labels["landmarks"][..., :2]
    results = {"ddfa-rt": np.array([face.landmarks_2d for (face,) in aligner.align_batch(images, geometry.bounding_box(truth)[:, None])])}
    if "MediaPipe" in finders:
        results["MediaPipe"] = np.array([best_match(finders["MediaPipe"](image), true)[:, :2] for image, true in zip(images, truth, strict=True)])
    for name, points in results.items():
        errors = scoring.pupil_errors(scoring.adapted(points, truth, TEMPLATE[:, :2]), truth)
        print(f"  {name}: adapted, inner 51 {np.nanmean(errors[:, 17:]):.2f}, all 68 {np.nanmean(errors):.2f} ({np.isfinite(errors[:, 0]).sum()} faces)")


def closed_eyes(folder: Path, aligner: ddfa_rt.Aligner, finders: dict[str, Finder]) -> None:
    def blinks(images: list[UInt8Array], boxes: Any) -> FloatArray:
        faces = [face for (face,) in aligner.align_batch(images, np.array(boxes)[:, None])]
        return np.array([(face.blendshapes["eyeBlinkLeft"] + face.blendshapes["eyeBlinkRight"]) / 2 for face in faces])

    crops = [ddfa_rt.read_image(path) for path in photos_in(folder)]
    images, labels = labelled(folder.parent / "helen")
    shut = blinks(crops, [(0, 0, crop.shape[1], crop.shape[0]) for crop in crops])
    opened = blinks(images, geometry.bounding_box(labels["landmarks"]))
    right = np.concatenate([shut > 0.5, opened <= 0.5])
    print(f"  eyeBlink > 0.5: {np.mean(shut > 0.5):.1%} of shut eyes, {np.mean(opened > 0.5):.1%} of Helen's; {right.mean():.1%} right")
    print(f"  median eyeBlink: {np.median(shut):.2f} shut, {np.median(opened):.2f} in Helen")


def wider(folder: Path, aligner: ddfa_rt.Aligner, finders: dict[str, Finder]) -> None:
    photos = json.loads((folder / "boxes.json").read_text())
    for name, find in finders.items():
        hits, false = [], 0
        for file, listed in photos.items():
            boxes = np.array(listed, float).reshape(-1, 4)
            found = np.array([geometry.bounding_box(face) for face in find(ddfa_rt.read_image(folder / file))]).reshape(-1, 4)
            matches = scoring.overlap(boxes[:, None], found[None]) > 0.3
            hits += matches.any(1)[geometry.box_size(boxes) >= 48].tolist()
            false += (~matches.any(0)).sum()
        print(f"  {name}: {np.mean(hits):.1%} of {len(hits)} faces of 48 px and more; {false / len(photos):.3f} false a photo")


def fairface(folder: Path, aligner: ddfa_rt.Aligner, finders: dict[str, Finder]) -> None:
    with (folder / "groups.csv").open(newline="") as file:
        rows = list(csv.reader(file))[1:]
    for name, find in finders.items():
        found = defaultdict(list)
        for photo, group, *_ in rows:
            found[group].append(bool(find(padded(ddfa_rt.read_image(folder / photo)))))
        print(f"  {name}: " + ", ".join(f"{group} {np.mean(hits):.1%}" for group, hits in sorted(found.items())))


SETS = {run.__name__: run for run in (aflw2000, helen, closed_eyes, wider, fairface)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(SETS))
    parser.add_argument("--model")
    parser.add_argument("--stages", type=int)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    aligner = ddfa_rt.Aligner(model=arguments.model, stages=arguments.stages, device=arguments.device, max_faces=64)
    finders: dict[str, Finder] = {"ddfa-rt": lambda image: [face.landmarks for face in aligner.align(image)]}
    if not arguments.no_peer and peer.installed():
        finders["MediaPipe"] = peer.Peer(still=True, max_faces=64).landmarks
    for name in arguments.only.split(","):
        if name not in SETS:
            parser.error(f"--only has {name}; the sets are {', '.join(SETS)}")
        print(name)
        SETS[name](arguments.folder / name, aligner, finders)


if __name__ == "__main__":
    with brief_errors("accuracy.py"):
        main()
