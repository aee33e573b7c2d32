"""What is called hidden, and which faces are found or followed. docs/benchmarks.md defines the measures.

python benchmarks/visibility.py EVAL_FOLDER [--landmarker face_landmarker.task] [--only masks,helen] [--sheet FILE.png]
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import eval_sets
import numpy as np
import scoring
import sequences
from readers import Ours, Readers, eye_blinks, in_video, run_measures
from timing import parser_of_measures

import ddfa_rt
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.cli import brief_errors
from ddfa_rt.io.photos import photos_in

RIGHT_EYE, LEFT_EYE, EYES, MOUTH = slice(36, 42), slice(42, 48), slice(36, 48), slice(48, 68)
USER_RIGHT_EDGE_PX, USER_RETURNS = 420, 45  # In poster.mp4, where the user is covered from frame 30 to 44.
TILE_PX, SHEET_COLUMNS = 200, 8


def hidden(face: ddfa_rt.Face, part: slice) -> bool:
    """Most of the part's landmarks are."""
    return bool(face.visible[part].mean() < 0.5)


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.1%})"


def ours(readers: Readers) -> Ours:
    return next(reader for reader in readers if isinstance(reader, Ours))


def masks(folder: Path, readers: Readers) -> None:
    images = [ddfa_rt.read_image(path) for path in photos_in(folder / "masks")]
    for reader in readers:
        found = reader.photos(images)
        line = f"  {reader.name}: found {share([bool(faces) for faces in found])}"
        if largest := [faces[0] for faces in found if faces and isinstance(faces[0], ddfa_rt.Face)]:
            line += f"; mouth hidden {share([hidden(face, MOUTH) for face in largest])}"
            line += f"; eyes hidden {share([hidden(face, EYES) for face in largest])}"
        print(line)


def helen(folder: Path, readers: Readers) -> None:
    """A face that is not found counts against both figures."""
    images, labels = eval_sets.labelled(folder / "helen")
    mouths, eyes = [], []
    for faces, true in zip(ours(readers).photos(images), labels["landmarks"], strict=True):
        match = scoring.best_match([face.landmarks for face in faces], true)
        face = next((face for face in faces if face.landmarks is match), None)
        mouths.append(face is not None and not hidden(face, MOUTH))
        eyes.append(face is not None and not hidden(face, LEFT_EYE) and not hidden(face, RIGHT_EYE))
    print(f"  ddfa-rt: mouth visible {share(mouths)}; both eyes visible {share(eyes)}")


def sunglasses(folder: Path, readers: Readers) -> None:
    for name, found in in_video(readers, folder / "faults/sunglasses.mp4").items():
        blinks = eye_blinks(found).mean(1)
        line = f"  {name}: found {share([bool(faces) for faces in found])}; a blink in {np.sum(blinks > 0.5)} frames"
        line += f" (highest eyeBlink {np.nanmax(blinks):.2f})"
        if seen := [faces[0] for faces in found if faces and isinstance(faces[0], ddfa_rt.Face)]:
            line += f"; both eyes hidden {share([hidden(face, LEFT_EYE) and hidden(face, RIGHT_EYE) for face in seen])}"
            line += f"; mouth hidden {share([hidden(face, MOUTH) for face in seen])}"
        print(line)


def ghosts(folder: Path, readers: Readers) -> None:
    """FairFace's crops are upright. London, turned over, shows that real upside-down faces are still found."""
    paths = photos_in(folder / "fairface")
    found = ours(readers).photos([ddfa_rt.read_image(path) for path in paths])
    haunted = [path.stem for path, faces in zip(paths, found, strict=True) if any(map(upside_down, faces))]
    turned = ours(readers).photos([image[::-1, ::-1] for image in eval_sets.london_fronts(folder)])
    print(
        f"  ddfa-rt: an upside-down face in {len(haunted)} of {len(paths)} FairFace crops [{' '.join(haunted)}]; "
        f"a face in {share([bool(faces) for faces in found])}; London upside down, found so and only so "
        f"{share([len(faces) == 1 and upside_down(faces[0]) for faces in turned])}"
    )


def upside_down(face: ddfa_rt.Face) -> bool:
    """The mouth is above the eyes."""
    return bool(face.landmarks[MOUTH, 1].mean() < face.landmarks[EYES, 1].mean())


def backlit(folder: Path, readers: Readers) -> None:
    portraits = eval_sets.london_fronts(folder)
    sets = {f"{stops} stops under": [sequences.backlit(image, stops) for image in portraits] for stops in (3, 4, 5)}
    sets["faults/backlit_*"] = [ddfa_rt.read_image(path) for path in sorted(folder.glob("faults/backlit_*"))]
    for reader in readers:
        cells = (f"{title} {share([bool(faces) for faces in reader.photos(images)])}" for title, images in sets.items())
        print(f"  {reader.name}: found {'; '.join(cells)}")


def poster(folder: Path, readers: Readers) -> None:
    """With `max_faces=1`."""
    frames = list(ddfa_rt.read_video(folder / "faults/poster.mp4"))
    for reader in readers:
        follow = reader.follower(max_faces=1)
        on_user = [any(face.landmarks[:, 0].mean() < USER_RIGHT_EDGE_PX for face in follow(frame)) for frame in frames]
        back = max(
            (frame.index + 1 for frame in frames[USER_RETURNS:] if not on_user[frame.index]), default=USER_RETURNS
        )
        delay = "never" if back == len(frames) else f"after {frames[back].time_s - frames[USER_RETURNS].time_s:.2f} s"
        print(f"  {reader.name}: back on the user for good {delay}; on the user in {share(on_user)} frames")


def marked(frame: ddfa_rt.Frame, face: ddfa_rt.Face) -> UInt8Array:
    """A tile of the face, with hidden landmarks in red and the rest in green."""
    low, high = np.reshape(face.box, (2, 2))
    scale = TILE_PX / (1.7 * (high - low).max())
    shift = TILE_PX / 2 - scale * (low + high) / 2
    tile = cv2.warpAffine(frame.image, np.column_stack([scale * np.eye(2), shift]), (TILE_PX, TILE_PX))
    for (x, y), visible in zip(scale * face.landmarks[:, :2] + shift, face.visible, strict=True):
        cv2.circle(tile, (round(x), round(y)), *((1, (0, 255, 0)) if visible else (2, (0, 0, 255))), -1)
    return np.asarray(cv2.putText(tile, str(frame.index), (3, 14), 0, 0.45, (0, 255, 255)), np.uint8)


def contact_sheet(folder: Path, model: str | None, path: Path) -> None:
    """Every frame of signing.mkv."""
    tracker = ddfa_rt.Tracker(device="cpu", model=model)
    frames = ddfa_rt.read_video(folder / "video/signing.mkv")
    seen = [(frame, faces[0]) for frame in frames if (faces := tracker.update(frame))]
    tiles = [marked(frame, face) for frame, face in seen]
    tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % SHEET_COLUMNS)
    sheet = np.vstack(
        [np.hstack(tiles[first : first + SHEET_COLUMNS]) for first in range(0, len(tiles), SHEET_COLUMNS)]
    )
    path.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
    covered = [frame.index for frame, face in seen if hidden(face, MOUTH)]
    spans = " ".join(f"{first}-{last}" for first, last in scoring.runs(np.bincount(covered).astype(bool)))
    print(f"signing\n  ddfa-rt: mouth hidden in {len(covered)} of {len(seen)} frames [{spans}]; see {path}")


def main() -> None:
    parser = parser_of_measures(__doc__, (masks, helen, sunglasses, ghosts, backlit, poster))
    parser.add_argument("--sheet", type=Path, help="write a PNG of signing.mkv, with hidden landmarks in red")
    arguments = run_measures(parser)
    if arguments.sheet:
        contact_sheet(arguments.folder, arguments.model, arguments.sheet)


if __name__ == "__main__":
    with brief_errors("visibility.py"):
        main()
