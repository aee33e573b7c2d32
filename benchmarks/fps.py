"""Time a tracked frame, beside MediaPipe in the same run.

    python benchmarks/fps.py VIDEO [--device cuda] [--max-faces 8]

Decoding is not timed. Both get the same colour arrays, and take turns so that they meet the same machine.
"""

import multiprocessing
import sys
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from typing import Any

import numpy as np
import peer
import throughput
from timing import parser_for, timed

import ddfa_rt
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.cli import brief_errors

TURN = 30  # Frames that each tracker takes at a time.


def contenders(options: dict[str, Any], first: UInt8Array) -> dict[str, Callable[[UInt8Array], Any]]:
    """Each is warm but knows no face yet, so its first search is timed."""
    plain, reading = ddfa_rt.Tracker(**options), ddfa_rt.Tracker(**options)
    runs: dict[str, Callable[[UInt8Array], Any]] = {
        "ddfa-rt": plain.update,
        "  also reading pose, blendshapes, mesh": lambda image: [
            (f.pose.yaw_deg, f.blendshapes, f.vertices) for f in reading.update(image)
        ],
    }
    if peer.installed():
        mesh = peer.Peer(max_faces=options["max_faces"]).mesh
        runs["MediaPipe"] = lambda image: mesh.process(image).multi_face_landmarks
    for run in runs.values():
        for image in (first, first, np.zeros_like(first)):
            run(image)
    plain.reset()
    reading.reset()
    return runs


def compare(path: str, options: dict[str, Any], passes: int) -> None:
    times, found = defaultdict(list), defaultdict(list)
    for _ in range(passes):
        images = (np.ascontiguousarray(frame.image[..., ::-1]) for frame in ddfa_rt.read_video(path))
        runs = None
        while turn := list(islice(images, TURN)):
            runs = runs or contenders(options, turn[0])
            for name, run in runs.items():
                for image in turn:
                    milliseconds, faces = timed(run, image)
                    times[name].append(milliseconds)
                    found[name].append(bool(faces))
    print(f"{'ms a frame':40}{'mean':>8}{'median':>8}{'p99':>8}{'found':>8}")
    for name, values in times.items():
        print(
            f"{name:40}{np.mean(values):8.3f}{np.median(values):8.3f}"
            f"{np.percentile(values, 99):8.3f}{np.mean(found[name]):8.1%}"
        )
    if "MediaPipe" in times:
        print(f"ddfa-rt takes {np.mean(times['ddfa-rt']) / np.mean(times['MediaPipe']):.2f} x MediaPipe's mean time")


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
    arguments = parser.parse_args()
    options = {"device": arguments.device, "max_faces": arguments.max_faces, "model": arguments.model}
    compare(arguments.video, options, arguments.passes)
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
