"""What the face does, beside MediaPipe's Face Landmarker in the same run. docs/benchmarks.md defines the measures.

python benchmarks/expression.py EVAL_FOLDER [--landmarker face_landmarker.task] [--only ckplus,blinks]
"""

from itertools import islice
from pathlib import Path

import eval_sets
import numpy as np
import scoring
from readers import PAIRED, Faces, Readers, channels, eye_blinks, in_video, run_measures
from timing import parser_of_measures

import ddfa_rt
from ddfa_rt.cli import brief_errors

UNITS = {
    **{1: "browInnerUp", 2: "browOuterUp", 4: "browDown", 5: "eyeWide", 6: "cheekSquint", 7: "eyeSquint"},
    **{9: "noseSneer", 10: "mouthUpperUp", 12: "mouthSmile", 15: "mouthFrown", 16: "mouthLowerDown"},
    **{17: "mouthShrugLower", 18: "mouthPucker", 20: "mouthStretch", 22: "mouthFunnel", 24: "mouthPress"},
    **{26: "jawOpen", 27: "jawOpen", 43: "eyeBlink"},
}
LEAST_CODED = 12
SIDES = {shape + side for shape in PAIRED for side in ("Left", "Right")}
SHUT = 0.5
# What each clip shows at some of its frames (model-labelled). An action's channel is the first; the rest are context.
ACTIONS: dict[str, dict[int, tuple[str, ...]]] = {
    "expressions.mp4": {15: ("mouthSmileLeft", "mouthSmileRight"), 138: ("browDown",), 348: ("eyeLookUp",)},
    "mouth_shapes.mp4": {124: ("mouthPucker",), 169: ("mouthLeft", "mouthRight")},
    "pout_and_frown.mp4": {170: ("mouthPucker",), 270: ("mouthFrown",)},
    "brows.mp4": {431: ("browInnerUp", "browOuterUp")},
    "eyes.mp4": {386: ("eyeLookUp",)},
    "smirk.mp4": {20: ("mouthSmileLeft", "mouthSmileRight")},
}
LOWERED_LIDS = {"expressions.mp4": (66, 214)}
JAW_BEFORE, JAW_OPEN, JAW_AFTER = slice(262, 278), slice(288, 304), slice(314, 330)  # Frames of webcam.mp4.
NARROW_EYES = ("99.webp", "208.webp")  # FairFace's, both open.


def action_units(coded: list[eval_sets.CodedFace], readers: Readers, *, neutrals: bool) -> None:
    found: dict[str, list[Faces]] = {reader.name: [] for reader in readers}
    crops = (eval_sets.read_crop(face.path) for face in coded)
    while some := list(islice(crops, 256)):
        for reader in readers:
            found[reader.name] += reader.photos(some, eval_sets.CROP_BOX)
    has = {unit: np.array([unit in face.units for face in coded]) for unit in UNITS}
    units = [unit for unit in UNITS if has[unit].sum() >= LEAST_CODED]
    for name, faces in found.items():
        values = channels(faces)
        aucs = [scoring.auc(values[UNITS[unit]], has[unit]) for unit in units]
        medians = np.array([np.nanmedian(values[UNITS[unit]][has[unit]]) for unit in units])
        line = f"  {name}: mean AUC {np.mean(aucs):.3f}; {np.sum(medians >= 0.3)} of {len(units)} medians reach 0.3"
        if neutrals:
            neutral = np.array([not face.units for face in coded])
            rest = {shape: np.nanmean(each[neutral]) for shape, each in values.items() if np.isfinite(each).any()}
            whole = sorted(rest.keys() - SIDES, key=lambda shape: (-rest[shape], shape))
            line += "; highest at rest " + ", ".join(f"{shape} {rest[shape]:.2f}" for shape in whole[:3])
        print(f"{line} ({sum(map(bool, faces))} of {len(faces)} faces)")
        cells = (
            f"{unit} {UNITS[unit]} {auc:.2f}/{median:.2f}"
            for unit, auc, median in zip(units, aucs, medians, strict=True)
        )
        print("    AUC/median: " + ", ".join(cells))


def raf_au(folder: Path, readers: Readers) -> None:
    action_units(eval_sets.raf_au(folder), readers, neutrals=False)


def ckplus(folder: Path, readers: Readers) -> None:
    action_units(eval_sets.ckplus(folder), readers, neutrals=True)


def blinks(folder: Path, readers: Readers) -> None:
    clips = eval_sets.zju_blinks(folder)
    read = [
        {name: eye_blinks(found)[clip.frames] for name, found in in_video(readers, clip.path).items()} for clip in clips
    ]
    blinking = np.concatenate([clip.blink_ids >= 0 for clip in clips])
    shut = np.concatenate([clip.shut for clip in clips])
    for name in read[0]:
        each = [eyes[name] for eyes in read]
        matches = [
            scoring.blink_matches(eyes.mean(1) > SHUT, clip.blink_ids) for eyes, clip in zip(each, clips, strict=True)
        ]
        right, runs = (np.concatenate(part) for part in zip(*matches, strict=True))
        eyes = np.concatenate(each)
        mean, part_closed = eyes.mean(1), blinking & ~shut
        medians = "/".join(f"{np.nanmedian(mean[frames]):.2f}" for frames in (~blinking, part_closed, shut))
        print(
            f"  {name}: F1 {scoring.f1(right.mean(), (runs > 0).mean()):.3f} "
            f"({np.sum(right == 0)} false, {np.sum(runs == 0)} missed, {np.sum(runs > 1)} read twice); "
            f"part-closed read as such {np.mean(((mean > 0.15) & (mean < 0.85))[part_closed]):.1%}; "
            f"false winks {np.mean(np.ptp(eyes[blinking], axis=1) > 0.5):.1%}; median open/part/shut {medians}"
        )


def gaze(folder: Path, readers: Readers) -> None:
    rows = eval_sets.table(folder / "webcam_gaze/labels.csv")
    images = [ddfa_rt.read_image(folder / "webcam_gaze" / row["file"]) for row in rows]
    sittings = np.array([f"{row['folder']} {row['session']}" for row in rows])  # Each person's count from 1.
    # The screen faces the other way from the camera's picture, so its x runs against the gaze's.
    targets = np.array([(-float(row["x_px"]), float(row["y_px"])) for row in rows])
    for reader in readers:
        read = np.array([faces[0].gaze.mean(0) if faces else [np.nan] * 3 for faces in reader.photos(images)])
        across, down = (scoring.correlation_within(sittings, read[:, axis], targets[:, axis]) for axis in (0, 1))
        found = np.isfinite(read[:, 0]).sum()
        print(f"  {reader.name}: correlation across {across:.3f}, down {down:.3f} ({found} of {len(rows)} faces)")


def helen(folder: Path, readers: Readers) -> None:
    images, labels = eval_sets.labelled(folder / "helen")
    truth = labels["landmarks"][..., :2]
    for reader in readers:
        points = np.array(
            [
                scoring.best_match([face.landmarks for face in faces], true)[:, :2]
                for faces, true in zip(reader.photos(images), truth, strict=True)
            ]
        )
        found = np.isfinite(points[:, 0, 0])
        points = scoring.adapted(points, truth, scoring.TEMPLATE[:, :2])[found]
        errors = scoring.pupil_errors(points, truth[found])
        print(
            f"  {reader.name}: lips {errors[:, 48:].mean():.2f}, lids {errors[:, 36:48].mean():.2f}, "
            f"slope of mouth width {scoring.mouth_width_slope(points, truth[found]):.2f}; "
            f"brows {errors[:, 17:27].mean():.2f} ({found.sum()} of {len(found)} faces)"
        )


def clips(folder: Path, readers: Readers) -> None:
    actions: dict[str, list[tuple[float, str]]] = {reader.name: [] for reader in readers}
    lids: dict[str, list[str]] = {reader.name: [] for reader in readers}
    for clip, frames in ACTIONS.items():
        for name, found in in_video(readers, folder / "video" / clip, max(frames) + 1).items():
            values = channels(found)
            for frame, (action, *others) in frames.items():
                context = "".join(f" ({other} {values[other][frame]:.2f})" for other in others)
                value = values[action][frame]
                actions[name].append((value, f"{Path(clip).stem} {frame} {action} {value:.2f}{context}"))
            lids[name] += [
                f"{frame} {values['eyeBlinkLeft'][frame]:.2f}/{values['eyeBlinkRight'][frame]:.2f}"
                for frame in LOWERED_LIDS.get(clip, ())
            ]
    for name, read in actions.items():
        print(
            f"  {name}: {sum(value >= 0.5 for value, _ in read)} of {len(read)} actions reach 0.5; "
            f"lowered lids' eyeBlink left/right at {', '.join(lids[name])}\n    {', '.join(text for _, text in read)}"
        )


def open_eyes(folder: Path, readers: Readers) -> None:
    """Eyes that are easily taken for shut. FairFace has no labels for eyes, so compare its groups with each other."""
    shaken = in_video(readers, folder / "faults/shake.mp4")
    rows = eval_sets.table(folder / "fairface/groups.csv")
    files, groups = (np.array([row[column] for row in rows]) for column in ("file", "race"))
    images = [eval_sets.padded(ddfa_rt.read_image(folder / "fairface" / file)) for file in files]
    for reader in readers:
        blurred, eyes = eye_blinks(shaken[reader.name]).max(1), eye_blinks(reader.photos(images))
        narrow = ", ".join("{} {:.2f}/{:.2f}".format(Path(file).stem, *eyes[files == file][0]) for file in NARROW_EYES)
        print(
            f"  {reader.name}: shake.mp4 has a shut eye in {np.sum(blurred > SHUT)} of {np.isfinite(blurred).sum()} "
            f"frames (highest {np.nanmax(blurred):.2f}); FairFace's eyeBlink left/right {narrow}"
        )
        found, shut = np.isfinite(eyes[:, 0]), eyes.mean(1) > SHUT
        shares = (f"{group} {shut[found & (groups == group)].mean():.1%}" for group in np.unique(groups))
        print(f"    read as shut: {', '.join(shares)}")


def jaw(folder: Path, readers: Readers) -> None:
    """Against the frames on both sides, so that a real, slow turn of the head cancels."""
    for name, found in in_video(readers, folder / "video/webcam.mp4", JAW_AFTER.stop).items():
        pitch = np.array([faces[0].pose.pitch_deg if faces else np.nan for faces in found])
        before, during, after = (pitch[frames].mean() for frames in (JAW_BEFORE, JAW_OPEN, JAW_AFTER))
        print(
            f"  {name}: pitch moves {during - (before + after) / 2:+.1f} degrees "
            f"(before {before:.1f}, open {during:.1f}, after {after:.1f}); "
            f"jawOpen {channels(found)['jawOpen'][JAW_OPEN].mean():.2f}"
        )


if __name__ == "__main__":
    with brief_errors("expression.py"):
        run_measures(parser_of_measures(__doc__, (raf_au, ckplus, blinks, gaze, helen, clips, open_eyes, jaw)))
