"""How well tracking holds, beside MediaPipe in the same run. docs/benchmarks.md describes the folder and the measures.

python benchmarks/tracking.py EVAL_FOLDER [--landmarker face_landmarker.task] [--only steadiness,crowd]
"""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path

import cv2
import eval_sets
import numpy as np
import peer
import sequences
from timing import parser_of_measures, timed

import ddfa_rt
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.cli import brief_errors

Follower = Callable[[UInt8Array, float], dict[int, FloatArray]]
"""Takes a frame and its time; gives each face's landmarks by id. For MediaPipe, that is the place in its list."""
Makers = dict[str, Callable[..., Follower]]


def ours(model: str | None, max_faces: int = 8) -> Follower:
    """Always with default options: only the peer does better for being told how many faces there are."""
    tracker = ddfa_rt.Tracker(device="cpu", model=model)
    return lambda image, time_s: {face.id: face.landmarks[:, :2] for face in tracker.update(image, time_s=time_s)}


def theirs(make: Callable[..., peer.FaceMesh | peer.Landmarker], max_faces: int = 8) -> Follower:
    find = make(max_faces=max_faces).landmarks
    return lambda image, time_s: {place: points[:, :2] for place, points in enumerate(find(image, time_s))}


def follow(make: Callable[[], Follower], frames: Iterable[UInt8Array], rate: float = 30) -> list[dict[int, FloatArray]]:
    follower = make()
    return [follower(image, index / rate) for index, image in enumerate(frames)]


def portraits(folder: Path, count: int, height: int) -> list[UInt8Array]:
    """Frontal photos of different people."""
    photos = eval_sets.london_fronts(folder)[:count]
    return [
        np.asarray(
            cv2.resize(photo, None, fx=height / len(photo), fy=height / len(photo), interpolation=cv2.INTER_AREA),
            np.uint8,
        )
        for photo in photos
    ]


def steadiness(folder: Path, makers: Makers) -> None:
    """In per cent of the face's size, after a second to settle. The Landmarker smooths when it looks for one face."""
    for rate in (30, 15, 120):
        results: dict[str, list[FloatArray]] = {name: [] for name in makers}
        sway = np.outer(np.sin(2 * np.pi * np.arange(3 * rate) / rate), [30, 0])
        for photo in portraits(folder, 6 if rate == 30 else 2, 400):
            random = np.random.default_rng(0)
            frames = [sequences.noisy(sequences.shifted(photo, shift), 5, random) for shift in (*0 * sway, *sway)]
            for name, make in makers.items():
                points = [next(iter(faces.values())) for faces in follow(partial(make, max_faces=1), frames, rate)]
                resting, moving = np.split(np.array(points), 2)
                resting, mean = resting[rate:], resting[rate:].mean(0)
                gaps = resting - mean, np.diff(resting, axis=0), moving - sway[:, None] - mean
                per_cent = 100 / geometry.box_size(geometry.bounding_box(mean))
                results[name].append(per_cent * np.array([np.linalg.norm(gap, axis=-1).mean() for gap in gaps]))
        for name, each in results.items():
            jitter, step, error = np.mean(each, 0)
            print(
                f"  {name} at {rate} fps: jitter {jitter:.3f} about the mean, "
                f"{step:.3f} frame to frame; error under sway {error:.3f}"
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
            began_s = frames[::order][0].time_s
            results = [follower(frame.image, abs(frame.time_s - began_s)) for frame in frames[::order]][::order]
            counts = np.array([len(faces) for faces in results])
            starts = [0, *np.flatnonzero(np.diff(counts)) + 1, len(counts)]
            runs = ", ".join(f"{first}-{after - 1}: {counts[first]}" for first, after in list(pairwise(starts))[:9])
            ids = f"; {len({face_id for faces in results for face_id in faces})} ids" if name == "ddfa-rt" else ""
            print(f"  {name}, {clip}{' backwards' * (order < 0)}: {runs}{ids}")


def empty(folder: Path, makers: Makers) -> None:
    """Pans over photos with their faces painted out."""
    scenes = eval_sets.faceless_scenes(folder, 30)
    for name, make in makers.items():
        seen = [bool(faces) for scene in scenes for faces in follow(make, sequences.pan(scene, 20))]
        print(f"  {name}: a face on {np.mean(seen):.1%} of {len(seen)} frames that have none")


def many(folder: Path, makers: Makers) -> None:
    means = {}
    for count in (1, 8):
        people = portraits(folder, count, 280)
        follower = makers["ddfa-rt"]()
        results = [
            timed(follower, sequences.crowd(people, centres, (1360, 680)), index / 30)
            for index, centres in enumerate(sequences.wandering(count, 300, 340))
        ][5:]
        means[count] = np.mean([milliseconds for milliseconds, _ in results])
        print(f"  ddfa-rt: {np.mean([len(faces) for _, faces in results]):.1f} faces in {means[count]:.2f} ms")
    print(f"  eight take {means[8] / means[1]:.1f} x one")


def main() -> None:
    parser = parser_of_measures(__doc__, (steadiness, drift, crowd, hands, clips, empty, many))
    peer.add_arguments(parser)
    arguments = parser.parse_args()
    makers: Makers = {"ddfa-rt": partial(ours, arguments.model)}
    makers |= {name: partial(theirs, make) for name, make in peer.available(arguments).items()}
    for measure in arguments.only:
        print(measure.__name__)
        measure(arguments.folder, makers)


if __name__ == "__main__":
    with brief_errors("tracking.py"):
        main()
