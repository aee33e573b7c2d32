"""Whether returning people get their number again, and nobody else does. docs/benchmarks.md defines the measures.

python benchmarks/people.py EVAL_FOLDER [--only splices,passports,views]
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path

import cv2
import eval_sets
import numpy as np
from timing import parser_of_measures

import ddfa_rt
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.cli import brief_errors

# One clip for each person.
CLIPS = (
    "webcam.mp4",
    "expressions.mp4",
    "mouth_shapes.mp4",
    "pout_and_frown.mp4",
    "brows.mp4",
    "eyes.mp4",
    "smirk.mp4",
)
SHOT_FRAMES, EVERY, MOST_FRAMES, SHOTS_A_CLIP = 15, 2, 720, 6
SIDE_PX = 384
Shot = tuple[str, Sequence[UInt8Array], float]
"""Who is in it, its frames, and the seconds with no face before it."""


def framed(image: UInt8Array) -> UInt8Array:
    """In a square of one size, as an editor would fit it."""
    zoom = SIDE_PX / max(image.shape)
    small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    return np.pad(small, ((0, SIDE_PX - small.shape[0]), (0, SIDE_PX - small.shape[1]), (0, 0))).astype(np.uint8)


def watch(tracker: ddfa_rt.Tracker, shots: Iterable[Shot]) -> list[tuple[str, list[ddfa_rt.Face]]]:
    """Each shot's faces, at 15 frames a second."""
    tracker.reset()
    time_s, seen = 0.0, []
    for who, images, gap_s in shots:
        for empty_s in (time_s + 0.01, time_s + gap_s) if gap_s else ():
            tracker.update(np.zeros_like(images[0]), time_s=empty_s)
        times_s = time_s + gap_s + np.arange(1, len(images) + 1) * EVERY / 30
        faces = [face for image, at in zip(images, times_s, strict=True) for face in tracker.update(image, time_s=at)]
        seen.append((who, faces))
        time_s = times_s[-1]
    return seen


def tally(seen: Sequence[tuple[str, list[ddfa_rt.Face]]]) -> Counter[str]:
    counts, first = Counter[str](), dict[str, int]()
    holders: dict[tuple[str, int], set[str]] = defaultdict(set)
    for who, faces in seen:
        if who in first:
            counts["returns"] += 1
            counts["at once"] += bool(faces) and faces[0].person == first[who]
            counts["by the end"] += bool(faces) and faces[-1].person == first[who]
        elif faces:
            first[who] = faces[-1].person
        for face in faces:
            holders["numbers", face.person].add(who)
            holders["ids", face.id].add(who)
    return counts + Counter(kind for (kind, _), people in holders.items() if len(people) > 1)


def report(title: str, counts: Counter[str]) -> None:
    returns = max(counts["returns"], 1)
    print(
        f"  {title}: of {counts['returns']} returns, {counts['by the end'] / returns:.1%} get their first number "
        f"({counts['at once'] / returns:.1%} on the first frame); "
        f"{counts['numbers']} numbers and {counts['ids']} ids are given to different people"
    )


def splices(folder: Path, tracker: ddfa_rt.Tracker) -> None:
    """One-second shots from all over the close-up clips, shuffled, with a hard cut or a gap of up to a minute."""
    shots = []
    for clip in CLIPS:
        with ddfa_rt.read_video(folder / "video" / clip) as video:
            images = [framed(frame.image) for frame in islice(video, 0, MOST_FRAMES, EVERY)]
        count = min(SHOTS_A_CLIP, len(images) // SHOT_FRAMES)
        firsts = np.linspace(0, len(images) - SHOT_FRAMES, count).astype(int)
        shots += [(clip, images[first : first + SHOT_FRAMES]) for first in firsts]
    counts = Counter[str]()
    for seed in range(3):
        random = np.random.default_rng(seed)
        order, gaps_s = random.permutation(len(shots)), random.choice([0, 0, 0.5, 3, 20, 60], len(shots))
        counts += tally(watch(tracker, ((*shots[number], gap_s) for number, gap_s in zip(order, gaps_s, strict=True))))
    report(f"{len(shots)} shots of {len(CLIPS)} people in 3 orders", counts)


def passports(folder: Path, tracker: ddfa_rt.Tracker) -> None:
    """London's frontal portraits one after another with hard cuts, in two orders. The second round is mirrored."""
    photos, counts = eval_sets.london_fronts(folder), Counter[str]()
    for seed in range(2):
        order = np.random.default_rng(seed).permutation(len(photos)).tolist()
        shots = [(str(number), [photos[number][:, ::way]] * 3, 0.0) for way in (1, -1) for number in order]
        counts += tally(watch(tracker, shots))
    report(f"{len(photos)} people", counts)


def views(folder: Path, tracker: ddfa_rt.Tracker) -> None:
    """All of London from the front, and then each from another direction, which the tracker has not seen of them."""
    for view in ("left_3quarter", "right_3quarter", "left_profile", "right_profile"):
        paths = [path for name in ("front", view) for path in sorted((folder / "london").glob(f"*_{name}.*"))]
        report(
            view,
            tally(watch(tracker, ((path.name.split("_")[0], [ddfa_rt.read_image(path)] * 2, 3) for path in paths))),
        )


def main() -> None:
    arguments = parser_of_measures(__doc__, (splices, passports, views)).parse_args()
    tracker = ddfa_rt.Tracker(device="cpu", model=arguments.model)
    for measure in arguments.only:
        print(measure.__name__, flush=True)
        measure(arguments.folder, tracker)


if __name__ == "__main__":
    with brief_errors("people.py"):
        main()
