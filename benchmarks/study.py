"""What a study gets: action units, blink counts and PERCLOS. docs/benchmarks.md defines the measures.

python benchmarks/study.py EVAL_FOLDER [--only ckplus,blinks] [--every 10]
"""

import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import eval_sets
import numpy as np
import scoring
from readers import Ours
from timing import parser_of_measures, timed

import ddfa_rt
from ddfa_rt import outputs
from ddfa_rt.base.arrays import FloatArray
from ddfa_rt.cli import brief_errors
from ddfa_rt.morphable.action_units import ACTION_UNITS, PRESENT, intensities
from ddfa_rt.morphable.layout import EXPRESSION

LEAST_CODED = 12
# Codes that also count as a unit: a jaw stretched open has dropped, and in a still photo a blink is shut eyes.
ALSO = {26: 27, 45: 43}


def read_units(paths: Sequence[Path], reader: Ours) -> FloatArray:
    """(N, 18). A face that is not found has no unit."""
    crops, expressions = map(eval_sets.read_crop, paths), list[FloatArray]()
    while some := list(islice(crops, 256)):
        found = reader.photos(some, eval_sets.CROP_BOX)
        expressions += [faces[0].parameters[EXPRESSION] if faces else np.zeros(52) for faces in found]
    return intensities(np.array(expressions))


def score_units(coded: list[eval_sets.CodedFace], reader: Ours) -> None:
    read, scores = read_units([face.path for face in coded], reader), {}
    for name, values in zip(ACTION_UNITS, read.T, strict=False):
        unit = int(name.removeprefix("AU"))
        has, present = np.array([bool(face.units & {unit, ALSO.get(unit)}) for face in coded]), values >= PRESENT
        if has.sum() >= LEAST_CODED:
            scores[name] = scoring.auc(values, has), 2 * np.sum(has & present) / (has.sum() + present.sum())
    auc, f1 = np.mean(list(scores.values()), axis=0)
    print(f"  mean AUC {auc:.3f}, mean F1 at an intensity of 1 {f1:.3f} ({len(scores)} units, {len(coded)} faces)")
    print("    AUC/F1: " + ", ".join(f"{name} {auc:.2f}/{f1:.2f}" for name, (auc, f1) in scores.items()))


def raf_au(folder: Path, reader: Ours, every: int) -> None:
    score_units(eval_sets.raf_au(folder)[::every], reader)


def ckplus(folder: Path, reader: Ours, every: int) -> None:
    score_units(eval_sets.ckplus(folder)[::every], reader)


def blinks(folder: Path, reader: Ours, every: int) -> None:
    clips, wrong, errors = eval_sets.zju_blinks(folder)[::every], [], []
    for clip in clips:
        follow = ddfa_rt.Tracker(**reader.options).update
        with ddfa_rt.read_video(clip.path) as video, outputs.Events() as found:
            for frame in islice(video, clip.frames[0], clip.frames[-1] + 1):
                found.write(frame, follow(frame))
        person = max(found.people.values(), key=lambda person: person.seen_s, default=outputs.PersonSummary())
        if (counted := person.counts["blink"]) != (labelled := len(set(clip.blink_ids.tolist()) - {-1})):
            wrong.append(f"{clip.path.stem} {counted} for {labelled}")
        errors.append(100 * ((person.perclos or 0) - clip.shut.mean()))
    print(f"  the count is exactly right in {1 - len(wrong) / len(clips):.1%} of {len(clips)} clips", *wrong, sep="; ")
    print(
        f"  PERCLOS is off by {np.abs(errors).mean():.2f} points on average, and {np.abs(errors).max():.2f} at most "
        f"(bias {np.mean(errors):+.2f}; labelled {100 * np.mean([clip.shut.mean() for clip in clips]):.2f})"
    )


def row_time(folder: Path, reader: Ours, every: int) -> None:
    """From faces of which nothing has been read yet, so whatever a row needs of them is counted."""

    def write(results: list[tuple[ddfa_rt.Frame, Sequence[ddfa_rt.Face]]]) -> None:
        with tempfile.TemporaryDirectory() as scratch, outputs.CsvWriter(Path(scratch, "a.csv")) as table:
            for frame, faces in results:
                table.write(frame, faces)

    with ddfa_rt.read_video(folder / "video/webcam.mp4") as video:
        frames = list(islice(video, 600 // every))
    trackers = [ddfa_rt.Tracker(**reader.options) for _ in range(3)]
    times = [timed(write, [(frame, tracker.update(frame)) for frame in frames])[0] for tracker in trackers]
    print(f"  {1000 * min(times) / len(frames):.0f} µs a row")


def main() -> None:
    parser = parser_of_measures(__doc__, (raf_au, ckplus, blinks, row_time))
    parser.add_argument("--every", type=int, default=1, help="use only every Nth face or clip, for a quick look")
    arguments = parser.parse_args()
    for measure in arguments.only:
        print(measure.__name__, flush=True)
        measure(arguments.folder, Ours(arguments.model), arguments.every)


if __name__ == "__main__":
    with brief_errors("study.py"):
        main()
