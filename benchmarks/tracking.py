"""How well tracking holds, beside MediaPipe in the same run. docs/benchmarks.md describes the folder and the measures.

python benchmarks/tracking.py EVAL_FOLDER [--only steadiness,crowd]
"""

import json
from collections.abc import Callable, Iterable
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
import peer
import sequences
from timing import parser_for, timed

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.cli import brief_errors
from ddfa_rt.io.photos import photos_in

Follower = Callable[[UInt8Array, float], dict[int, FloatArray]]
"""Takes a frame and its time; gives each face's landmarks by id. For MediaPipe, that is the place in its list."""
Makers = dict[str, Callable[[], Follower]]


def ours() -> Follower:
    tracker = ddfa_rt.Tracker(device="cpu")
    return lambda image, time_s: {face.id: face.landmarks[:, :2] for face in tracker.update(image, time_s=time_s)}


def mediapipe() -> Follower:
    mesh = peer.Peer(max_faces=8)
    return lambda image, _: {place: points[:, :2] for place, points in enumerate(mesh.landmarks(image))}


def follow(make: Callable[[], Follower], frames: Iterable[UInt8Array], rate: float = 30) -> list[dict[int, FloatArray]]:
    follower = make()
    return [follower(image, index / rate) for index, image in enumerate(frames)]


def portraits(folder: Path, count: int, height: int) -> list[UInt8Array]:
    """Frontal photos of different people."""
    photos = [ddfa_rt.read_image(path) for path in photos_in(folder / "london") if "front" in path.name][:count]
    return [
        np.asarray(
            cv2.resize(photo, None, fx=height / len(photo), fy=height / len(photo), interpolation=cv2.INTER_AREA),
            np.uint8,
        )
        for photo in photos
    ]


def steadiness(folder: Path, makers: Makers) -> None:
    """In per cent of the face's size, after a second to settle."""
    for rate in (30, 15, 120):
        for name, make in makers.items():
            jitters, steps, errors = [], [], []
            for photo in portraits(folder, 6 if rate == 30 else 2, 400):
                random, still = np.random.default_rng(0), sequences.shifted(photo, (0, 0))
                sway = np.outer(np.sin(2 * np.pi * np.arange(3 * rate) / rate), [30, 0])
                frames = [sequences.noisy(still, 5, random) for _ in sway] + [
                    sequences.noisy(sequences.shifted(photo, shift), 5, random) for shift in sway
                ]
                resting, moving = np.split(
                    np.array([next(iter(faces.values())) for faces in follow(make, frames, rate)]), 2
                )
                resting, mean = resting[rate:], resting[rate:].mean(0)
                per_cent = 100 / geometry.box_size(geometry.bounding_box(mean))
                jitters.append(np.linalg.norm(resting - mean, axis=-1).mean() * per_cent)
                steps.append(np.linalg.norm(np.diff(resting, axis=0), axis=-1).mean() * per_cent)
                errors.append(np.linalg.norm(moving - sway[:, None] - mean, axis=-1).mean() * per_cent)
            print(
                f"  {name} at {rate} fps: jitter {np.mean(jitters):.3f} about the mean, "
                f"{np.mean(steps):.3f} frame to frame; error under sway {np.mean(errors):.3f}"
            )


def drift(folder: Path, makers: Makers) -> None:
    drifts = []
    for photo in portraits(folder, 3, 400):
        run = follow(makers["ddfa-rt"], [photo] * 1000)
        drifts.append(
            100
            * np.linalg.norm(run[-1][0] - run[9][0], axis=-1).mean()
            / geometry.box_size(geometry.bounding_box(run[9][0]))
        )
    print(f"  ddfa-rt: frame 1,000 is at most {max(drifts):.3f}% of the face's size from frame 10")


def crowd(folder: Path, makers: Makers) -> None:
    people = portraits(folder, 4, 280)
    hiding = np.array(list(sequences.wandering(4, 120, 340)))
    hiding[50:60, 2] = np.nan
    across = np.linspace(150, 530, 120)
    crossing = np.stack(
        [np.column_stack([across, 0 * across + 330]), np.column_stack([across[::-1], 0 * across + 345])], 1
    )
    for title, paths in (("four moving, one hidden for 10 frames", hiding), ("two crossing", crossing)):
        frames = [sequences.crowd(people[: len(centres)], centres, (680, 680)) for centres in paths]
        for name, make in makers.items():
            ids: list[list[int]] = [[] for _ in paths[0]]
            for centres, faces in zip(paths, follow(make, frames), strict=True):
                for face_id, points in faces.items():
                    gaps = np.nan_to_num(np.linalg.norm(centres - points.mean(0), axis=1), nan=np.inf)
                    gaps[-1] -= 40  # Where two overlap, the one in front is the one that shows.
                    if gaps.min() < 60:
                        ids[gaps.argmin()].append(face_id)
            found = sum(map(len, ids)) / np.isfinite(paths[..., 0]).sum()
            print(
                f"  {name}, {title}: {found:.1%} found, "
                f"{sum(np.count_nonzero(np.diff(seen)) for seen in ids)} changes of id"
            )


def hands(folder: Path, makers: Makers) -> None:
    aligner = ddfa_rt.Aligner(device="cpu")
    for name, make in makers.items():
        held = []
        for photo in portraits(folder, 6, 400):
            for side in ("left", "right", "lower"):
                covered = sequences.with_hand(photo, aligner.align(photo)[0].box, side)
                frames = [sequences.shifted(photo if index < 5 else covered, (index, 0)) for index in range(25)]
                held += [len(faces) == 1 for faces in follow(make, frames)[5:]]
        print(f"  {name}: held on {np.mean(held):.1%} of frames with half the face covered")


def clips(folder: Path, makers: Makers) -> None:
    """For each clip, the frames that have each number of faces."""
    names = (
        "webcam.mp4",
        "signing.mkv",
        "two_people.mp4",
        "hand_on_head_1080p.mp4",
        "expressions.mp4",
        "face_then_none.mov",
        "turn_away.mp4",
    )
    for clip, order in [*((name, 1) for name in names), ("turn_away.mp4", -1)]:
        frames = list(ddfa_rt.read_video(folder / "video" / clip))
        for name, make in makers.items():
            follower = make()
            results = [follower(frame.image, order * frame.time_s) for frame in frames[::order]][::order]
            counts = np.array([len(faces) for faces in results])
            starts = [0, *np.flatnonzero(np.diff(counts)) + 1, len(counts)]
            runs = ", ".join(f"{first}-{after - 1}: {counts[first]}" for first, after in list(pairwise(starts))[:9])
            ids = f"; {len({face_id for faces in results for face_id in faces})} ids" if name == "ddfa-rt" else ""
            print(f"  {name}, {clip}{' backwards' * (order < 0)}: {runs}{ids}")


def empty(folder: Path, makers: Makers) -> None:
    """Pans over photos with their faces painted out."""
    boxes = json.loads((folder / "wider/boxes.json").read_text())
    for name, make in makers.items():
        seen = []
        for file in list(boxes)[:30]:
            photo = ddfa_rt.read_image(folder / "wider" / file)
            for x0, y0, x1, y1 in np.array(boxes[file], int).reshape(-1, 4).clip(0):
                photo[y0:y1, x0:x1] = photo.mean((0, 1))
            seen += [
                bool(faces)
                for faces in follow(make, (sequences.shifted(photo, (1.3 * index, 0)) for index in range(20)))
            ]
        print(f"  {name}: a face on {np.mean(seen):.1%} of {len(seen)} frames that have none")


def many(folder: Path, makers: Makers) -> None:
    means = {}
    for count in (1, 8):
        people = portraits(folder, count, 280)
        tracker = ddfa_rt.Tracker(device="cpu")
        results = [
            timed(tracker.update, sequences.crowd(people, centres, (1360, 680)))
            for centres in sequences.wandering(count, 300, 340)
        ][5:]
        means[count] = np.mean([milliseconds for milliseconds, _ in results])
        print(f"  ddfa-rt: {np.mean([len(faces) for _, faces in results]):.1f} faces in {means[count]:.2f} ms")
    print(f"  eight take {means[8] / means[1]:.1f} x one")


MEASURES = {run.__name__: run for run in (steadiness, drift, crowd, hands, clips, empty, many)}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default=",".join(MEASURES))
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    makers = {"ddfa-rt": ours} | ({"MediaPipe": mediapipe} if not arguments.no_peer and peer.installed() else {})
    for name in arguments.only.split(","):
        if name not in MEASURES:
            parser.error(f"--only has {name}; the measures are {', '.join(MEASURES)}")
        print(name)
        MEASURES[name](arguments.folder, makers)


if __name__ == "__main__":
    with brief_errors("tracking.py"):
        main()
