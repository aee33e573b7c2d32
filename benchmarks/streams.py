"""Many videos at once, decoding included: 16 streams in one process, and `ddfa-rt batch` on one worker and more.

python benchmarks/streams.py VIDEO [--device cuda]
"""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from timing import parser_for, timed

import ddfa_rt
from ddfa_rt.cli import brief_errors, usable_cores

STREAMS = 16


def streams(path: str, device: str, *, together: bool) -> float:
    """Frames a second over all streams. Threads decode each next frame while the last is tracked."""
    videos = [ddfa_rt.read_video(path, threads=1) for _ in range(STREAMS)]
    trackers = [ddfa_rt.Tracker(device=device) for _ in videos]

    def run() -> int:
        count = 0
        with ThreadPoolExecutor(usable_cores()) as decoders:
            coming: Any = decoders.map(lambda video: video.poll(), videos)
            while all(frames := list(coming)):
                coming, count = decoders.map(lambda video: video.poll(), videos), count + len(frames)
                if together:
                    ddfa_rt.update_many(trackers, frames)
                else:
                    list(map(ddfa_rt.Tracker.update, trackers, frames))
        return count

    took, count = timed(run)
    return 1000 * count / took


def batch(path: Path, device: str, copies: int) -> None:
    """The whole command, its start included."""
    frames, rates = copies * sum(1 for _ in ddfa_rt.read_video(path)), {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").mkdir()
        for number in range(copies):
            shutil.copy(path, Path(folder, "in", f"{number}{path.suffix}"))
        for workers in sorted({1, 2, usable_cores()}):
            line = [sys.executable, "-m", "ddfa_rt", "batch", "in", "--out", f"out{workers}", "--device", device]
            run = partial(subprocess.run, cwd=folder, check=True, capture_output=True)
            rates[workers] = 1000 * frames / timed(run, [*line, "--workers", str(workers)])[0]
            print(f"batch, {workers} at once: {rates[workers]:.0f} frames a second, {rates[workers] / rates[1]:.2f} x")
        print(f"{sum(table.stat().st_size for table in Path(folder, 'out1').glob('*.csv')) / frames:.0f} bytes a frame")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("video")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--copies", type=int, default=20, help="of the video, for batch")
    arguments = parser.parse_args()
    ddfa_rt.Tracker(device=arguments.device).update(next(ddfa_rt.read_video(arguments.video)))
    for name, together in (("update_many", True), ("update on each", False)):
        rate = streams(arguments.video, arguments.device, together=together)
        print(f"{STREAMS} streams, {name}: {rate:.0f} frames a second in all")
    batch(Path(arguments.video), arguments.device, arguments.copies)


if __name__ == "__main__":
    with brief_errors("streams.py"):
        main()
