"""Memory, threads and handles over a million frames, and over a thousand trackers made and closed.

python benchmarks/soak.py [--frames N] [--trackers N] [--device cuda]
"""

from collections import Counter
from collections.abc import Callable

import numpy as np
import psutil
from timing import parser_for

import ddfa_rt
from ddfa_rt.cli import SAMPLE, brief_errors

CUT_EVERY, BLANK_FRAMES = 2000, 50  # Long enough without a face that its track is forgotten and a new one begins.


def watch(name: str, count: int, step: Callable[[int], object]) -> None:
    process = psutil.Process()
    for number in range(1, count + 1):
        step(number)
        if number in (count // 100, count // 10, count // 2, count):
            handles = process.num_handles() if psutil.WINDOWS else process.num_fds()
            memory = process.memory_info().rss / 2**20
            print(f"{number:9} {name}: {memory:.1f} MB, {process.num_threads()} threads, {handles} handles", flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--frames", type=int, default=1_000_000)
    parser.add_argument("--trackers", type=int, default=1000)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()

    def short_life(number: int) -> None:
        options = {"device": arguments.device, "threads": 1 + number % 2, "refine": number % 3 == 0}
        with ddfa_rt.Tracker(**options) as tracker, ddfa_rt.read_video(SAMPLE) as video:
            ddfa_rt.draw(frame := next(video), tracker.update(frame))

    watch("trackers", arguments.trackers, short_life)
    images, tracker = [frame.image for frame in ddfa_rt.read_video(SAMPLE)], ddfa_rt.Tracker(device=arguments.device)
    blank, seen = np.zeros_like(images[0]), Counter[int]()

    def one_frame(number: int) -> None:
        for face in tracker.update(blank if number % CUT_EVERY < BLANK_FRAMES else images[number % len(images)]):
            seen[face.id] += np.isfinite(face.pose.yaw_deg)

    watch("frames", arguments.frames, one_frame)
    print(f"{sum(seen.values())} faces with a pose, in {len(seen)} tracks")


if __name__ == "__main__":
    with brief_errors("soak.py"):
        main()
