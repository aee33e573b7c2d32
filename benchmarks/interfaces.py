"""Time everything that users call, on small, ordinary, 4K and crowded inputs.

    python benchmarks/interfaces.py VIDEO [--only start,calls,threads,outputs,commands]

The inputs are the video's first frames, scaled; for the crowd, sixteen of them side by side.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image
from timing import median_ms, parser_for, timed

import ddfa_rt
from ddfa_rt import outputs
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.cli import brief_errors, usable_cores
from ddfa_rt.io.photos import write_image
from ddfa_rt.render.drawing import PAINTERS

FRAMES = 24
Clips = dict[str, list[UInt8Array]]
FIRST_FACE = "import ddfa_rt; assert ddfa_rt.Tracker(device='cpu').update(next(ddfa_rt.read_video('480p.mp4')))"


def make_inputs(path: str, folder: Path) -> Clips:
    """In memory, and in the folder as NAME.mp4 and NAME.jpg."""
    originals = [Image.fromarray(frame.image) for frame in islice(ddfa_rt.read_video(path), FRAMES)]

    def scaled(height: int) -> list[UInt8Array]:
        return [
            np.array(image.resize((2 * round(height * image.width / image.height / 2), height))) for image in originals
        ]

    clips = {"120p": scaled(120), "480p": scaled(480), "4K": scaled(2160)}
    clips["16 faces"] = [np.tile(image, (4, 4, 1)) for image in scaled(270)]
    for name, images in clips.items():
        write_image(folder / f"{name}.jpg", images[0], ".jpg")
        with av.open(str(folder / f"{name}.mp4"), "w") as container:
            stream = container.add_stream("libx264", 30, options={"preset": "veryfast"})
            stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
            for picture in (*(av.VideoFrame.from_ndarray(image, "bgr24") for image in images), None):
                container.mux(stream.encode(picture))
    return clips


def table(title: str, columns: dict[str, dict[str, float]]) -> None:
    print(f"\n{title:34}" + "".join(f"{name:>10}" for name in columns))
    for row in next(iter(columns.values())):
        print(f"{row:34}" + "".join(f"{column[row]:10.2f}" for column in columns.values()), flush=True)


def python(folder: Path, *arguments: str, **environment: str) -> None:
    subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | environment, check=True, capture_output=True
    )


def start(clips: Clips, folder: Path) -> None:
    """Whole processes, the interpreter's own start included."""
    first_face = partial(python, folder, "-c", FIRST_FACE, NUMBA_CACHE_DIR=str(folder / "kernels"))
    times = {
        "import ddfa_rt": median_ms(partial(python, folder, "-c", "import ddfa_rt"), 5),
        "ddfa-rt --help": median_ms(partial(python, folder, "-m", "ddfa_rt", "--help"), 5),
        "first face, cold caches": timed(first_face)[0],
        "first face, warm caches": median_ms(first_face, 5),
    }
    table("seconds", {"": {name: ms / 1000 for name, ms in times.items()}})


def there_and_back(tracker: ddfa_rt.Tracker, frames: list[Any]) -> float:
    """Mean milliseconds a frame."""
    played = frames + frames[::-1]
    return timed(lambda: [tracker.update(frame, time_s=0) for frame in played])[0] / len(played)


def calls(clips: Clips, folder: Path) -> None:
    columns: dict[str, dict[str, float]] = {name: {} for name in clips}
    decoded = {name: list(ddfa_rt.read_video(folder / f"{name}.mp4")) for name in clips}
    for row, inputs, most in (("update", clips, 17), ("update, no search", clips, 0), ("update, a Frame", decoded, 17)):
        # The sizes take turns, so that they meet the same machine.
        trackers = {
            name: ddfa_rt.Tracker(device="cpu", max_faces=most or (16 if "faces" in name else 1)) for name in clips
        }
        turns = [[there_and_back(trackers[name], inputs[name]) for name in clips] for _ in range(8)]
        for name, ms in zip(clips, np.median(turns[1:], axis=0), strict=True):
            columns[name][row] = ms
    for name, images in clips.items():
        columns[name] |= on_a_photo(images, folder / name)
    table("ms", columns)


def on_a_photo(images: list[UInt8Array], stem: Path) -> dict[str, float]:
    aligner, image = ddfa_rt.Aligner(device="cpu", max_faces=17), images[0]
    boxes = [face.box for face in aligner.align(image)]

    def fresh(work: Callable[[list[ddfa_rt.Face]], Any]) -> float:
        """On faces that have cached nothing yet."""
        return float(np.median([timed(work, aligner.align(image, boxes))[0] for _ in range(9)]))

    return {
        "(faces found)": len(boxes),
        "align": median_ms(partial(aligner.align, image)),
        "align, with boxes": median_ms(partial(aligner.align, image, boxes)),
        "align, with boxes, float32": median_ms(partial(aligner.align, image / np.float32(255), boxes), 5),
        "align, with boxes, PIL": median_ms(partial(aligner.align, Image.fromarray(image), boxes), 5),
        "align_batch, a photo": median_ms(partial(aligner.align_batch, images), 3) / len(images),
        **{
            name: fresh(lambda faces, name=name: [getattr(face, name) for face in faces])  # type: ignore[misc]
            for name in ("pose", "vertices", "landmarks_2d")
        },
        **{f"draw, {style}": fresh(partial(ddfa_rt.draw, image, style=style)) for style in PAINTERS},  # type: ignore[arg-type]
        "read_image": median_ms(partial(ddfa_rt.read_image, f"{stem}.jpg"), 5),
        "read_video, a frame": median_ms(lambda: [0 for _ in ddfa_rt.read_video(f"{stem}.mp4")], 3) / FRAMES,
        "read_video, a frame's image": median_ms(lambda: [f.image.size for f in ddfa_rt.read_video(f"{stem}.mp4")], 3)
        / FRAMES,
    }


def threads(clips: Clips, folder: Path) -> None:
    def rate(count: int) -> float:
        trackers = [ddfa_rt.Tracker(device="cpu") for _ in range(count)]
        with ThreadPoolExecutor(count) as pool:
            return count / median_ms(lambda: list(pool.map(there_and_back, trackers, [clips["480p"] * 4] * count)), 5)

    print(f"\ntrackers in {usable_cores()} threads do {rate(usable_cores()) / rate(1):.2f} x the frames of one")


def writers(clips: Clips, folder: Path) -> None:
    """Opening and closing are counted in, which for the glTF and the plot is most of so short a clip's time."""
    kinds: dict[str, Callable[[], outputs.Output]] = {
        writer.__name__: partial(writer, folder / f"output.{suffix}", overwrite=True)
        for writer, suffix in (
            (outputs.CsvWriter, "csv"),
            (outputs.JsonlWriter, "jsonl"),
            (outputs.OverlayWriter, "mp4"),
            (outputs.GltfWriter, "glb"),
            (outputs.PlotWriter, "png"),
        )
    } | {sender.__name__: sender for sender in (outputs.OpentrackSender, outputs.VmcSender)}

    def write(kind: Callable[[], outputs.Output], results: list[Any]) -> None:
        with kind() as output:
            for frame, faces in results:
                output.write(frame, faces)

    def tracked(name: str) -> list[Any]:
        tracker = ddfa_rt.Tracker(device="cpu", max_faces=16)
        return [(frame, tracker.update(frame)) for frame in ddfa_rt.read_video(folder / f"{name}.mp4")]

    columns = {}
    for name in clips:
        ((frame, (face, *_)), *_) = tracked(name)
        columns[name] = {
            row: min(timed(write, kind, tracked(name))[0] for _ in range(2)) / FRAMES for row, kind in kinds.items()
        } | {
            "save_mesh, a face": median_ms(partial(outputs.save_mesh, folder / "a.obj", face, frame, overwrite=True), 3)
        }
    table("ms a frame", columns)


def commands(clips: Clips, folder: Path) -> None:
    lines = {
        "track --csv": "track {}.mp4 --csv a.csv --overwrite",
        "track -o": "track {}.mp4 -o a.mp4 --overwrite",
        "align -o": "align {}.jpg -o a.jpg --overwrite",
    }

    def seconds(line: str, name: str) -> float:
        arguments = [word.format(name) for word in f"-m ddfa_rt {line} --device cpu --max-faces 16".split()]
        return median_ms(partial(python, folder, *arguments), 1) / 1000

    table("seconds", {name: {row: seconds(line, name) for row, line in lines.items()} for name in clips})


PARTS = {"start": start, "calls": calls, "threads": threads, "outputs": writers, "commands": commands}


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("video")
    parser.add_argument("--only", default=",".join(PARTS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clips = make_inputs(arguments.video, Path(folder))
        for name in arguments.only.split(","):
            PARTS[name](clips, Path(folder))


if __name__ == "__main__":
    with brief_errors("interfaces.py"):
        main()
