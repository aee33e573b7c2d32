"""Time a tracked frame, beside MediaPipe in the same run.

    python benchmarks/fps.py VIDEO [--landmarker face_landmarker.task] [--eval EVAL_FOLDER] [--device cuda]

--eval adds footage with no face, and portraits. Decoding is not timed, nor is putting the colours in the order that
each wants. They take turns, so that they meet the same machine.
"""

import multiprocessing
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import eval_sets
import numpy as np
import peer
import sequences
import throughput
from timing import parser_for, timed

import ddfa_rt
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.cli import brief_errors

Runs = dict[str, Callable[[UInt8Array], Any]]
"""Each gives the faces in an image. Ours have names that start with ddfa-rt."""
TURN = 30  # Frames that each takes at a time.
SCENES, SENSOR_NOISE = 20, 2


def trackers(options: dict[str, Any], peers: dict[str, Any]) -> Runs:
    plain, reading = ddfa_rt.Tracker(**options), ddfa_rt.Tracker(**options)
    return {
        "ddfa-rt": plain.update,
        "ddfa-rt, reading blendshapes, pose, mesh": lambda image: [
            (face.blendshapes, face.pose.yaw_deg, face.vertices) for face in reading.update(image)
        ],
        **{name: make(max_faces=options["max_faces"]).process for name, make in peers.items()},
    }


def aligners(options: dict[str, Any], peers: dict[str, Any]) -> Runs:
    """The peers look for one face, as they do by default."""
    defaults = {name: value for name, value in options.items() if name != "max_faces"}
    return {
        "ddfa-rt, max_faces=1": ddfa_rt.Aligner(**defaults, max_faces=1).align,
        "ddfa-rt, default options": ddfa_rt.Aligner(**defaults).align,
        **{name: make(still=True).process for name, make in peers.items()},
    }


def images_of(path: str, count: int | None) -> Iterator[UInt8Array]:
    with ddfa_rt.read_video(path) as video:
        yield from (frame.image for frame in islice(video, count))


def footage_with_no_face(folder: Path, count: int | None) -> Iterator[UInt8Array]:
    """A second's pan over each of some cluttered scenes. A blank or frozen picture would be far cheaper to search."""
    random = np.random.default_rng(0)
    frames = (frame for scene in eval_sets.faceless_scenes(folder, SCENES) for frame in sequences.pan(scene, TURN))
    return (sequences.noisy(frame, SENSOR_NOISE, random) for frame in islice(frames, count))


def compare(title: str, passes: Iterable[tuple[Runs, Iterator[UInt8Array]]]) -> None:
    """Each is warmed, then shown a blank frame so that it starts with no face held."""
    times, found = defaultdict(list), defaultdict(list)
    for runs, images in passes:
        warm = False
        while turn := list(islice(images, TURN)):
            for name, run in runs.items():
                given = [image.copy() if name.startswith("ddfa-rt") else peer.as_rgb(image) for image in turn]
                for image in () if warm else (given[0], given[0], np.zeros_like(given[0])):
                    run(image)
                for image in given:
                    milliseconds, faces = timed(run, image)
                    times[name].append(milliseconds)
                    found[name].append(bool(faces))
            warm = True
    peers = [name for name in times if not name.startswith("ddfa-rt")]
    ratios = "   over MediaPipe's mean" if peers else ""
    print(f"{title + ', ms':42}{'mean':>8}{'median':>8}{'p99':>8}{'found':>8}{ratios}")
    for name, values in times.items():
        shares = [f"{np.mean(values) / np.mean(times[other]):.2f} x {other}" for other in peers if name not in peers]
        print(
            f"  {name:40}{np.mean(values):8.3f}{np.median(values):8.3f}"
            f"{np.percentile(values, 99):8.3f}{np.mean(found[name]):8.1%}   {', '.join(shares)}".rstrip()
        )


def peak_memory_mb(path: str, options: dict[str, Any]) -> float:
    """Linux's high-water mark for this process."""
    tracker = ddfa_rt.Tracker(**options)
    for frame in ddfa_rt.read_video(path):
        tracker.update(frame)
    with open("/proc/self/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("video")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--max-faces", type=int, default=1)
    parser.add_argument("--model")
    parser.add_argument("--passes", type=int, default=3)
    parser.add_argument("--frames", type=int, help="at most this many a pass")
    parser.add_argument("--eval", type=Path)
    peer.add_arguments(parser)
    arguments = parser.parse_args()
    options = {"device": arguments.device, "max_faces": arguments.max_faces, "model": arguments.model}
    peers, passes, count = peer.available(arguments), range(arguments.passes), arguments.frames
    compare("A tracked frame", ((trackers(options, peers), images_of(arguments.video, count)) for _ in passes))
    if arguments.eval:
        portraits = eval_sets.london_fronts(arguments.eval)[:count]
        compare(
            "Footage with no face",
            ((trackers(options, peers), footage_with_no_face(arguments.eval, count)) for _ in passes),
        )
        compare("A 384 px portrait", ((aligners(options, peers), iter(portraits)) for _ in passes))
    throughput.report(next(ddfa_rt.read_video(arguments.video)).image, options)
    if sys.platform == "linux":
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as alone:
            print(
                f"\npeak memory, reading and tracking in a process of its own: "
                f"{alone.submit(peak_memory_mb, arguments.video, options).result():.0f} MB"
            )


if __name__ == "__main__":
    with brief_errors("fps.py"):
        main()
