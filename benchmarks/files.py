"""Speed and memory of working from files.

python benchmarks/files.py VIDEO
"""

import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import av
import numpy as np
from PIL import Image
from timing import parser_for, timed

import ddfa_rt
from ddfa_rt.cli import SAMPLE, brief_errors
from ddfa_rt.cli.pipeline import feed
from ddfa_rt.outputs import CsvWriter


def rates(path: str, folder: Path) -> None:
    """Frames a second, as the median of five turns each."""

    def to_csv(threads: int | None = None) -> None:
        with (
            ddfa_rt.read_video(path, threads=threads) as video,
            CsvWriter(folder / "rate.csv", overwrite=True) as table,
        ):
            feed(video, tracker, [table], threading.Event())

    tracker, frames = ddfa_rt.Tracker(device="cpu"), list(ddfa_rt.read_video(path))
    runs = {
        "decoding alone": lambda: sum(1 for _ in ddfa_rt.read_video(path)),
        "decoding to BGR alone": lambda: sum(frame.image.size for frame in ddfa_rt.read_video(path)),
        "tracking alone": lambda: list(map(tracker.update, frames)),
        "to CSV": to_csv,
        "one decoder, alone": lambda: sum(1 for _ in ddfa_rt.read_video(path, threads=1)),
        "one decoder, to CSV": lambda: to_csv(1),
    }
    medians = np.median([[1000 * len(frames) / timed(run)[0] for run in runs.values()] for _ in range(5)], axis=0)
    for name, rate in zip(runs, medians, strict=True):
        print(f"{name:24}{rate:6.0f} frames a second")
    decoding, to_bgr, tracking, both, one, one_and_tracking = medians
    shares = [both, both, one_and_tracking] / np.minimum([decoding, to_bgr, one], tracking)
    print(
        "to CSV is {:.0%} of the slower part; {:.0%} if decoding includes BGR; {:.0%} with one decoder".format(*shares)
    )


def drawing(path: str) -> None:
    tracker, times = ddfa_rt.Tracker(device="cpu"), []
    for frame in ddfa_rt.read_video(path):
        image = np.array(Image.fromarray(frame.image).resize((1280, 720)))
        times.append(timed(ddfa_rt.draw, image, tracker.update(image))[0])
    print(f"the default overlay at 720p takes {np.median(times):.2f} ms")


def memory(minutes: float, folder: Path) -> None:
    """The command's resident memory, as Linux counts it, over the sample repeated."""
    with av.open(str(SAMPLE)) as source, av.open(str(folder / "long.mp4"), "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for number in range(round(minutes * 60 * 30)):
            original = packets[number % len(packets)]
            packet = av.Packet(bytes(original))
            packet.stream, packet.time_base, packet.is_keyframe = stream, original.time_base, original.is_keyframe
            packet.pts = packet.dts = number * (original.duration or 0)
            target.mux(packet)
    line = [sys.executable, "-m", "ddfa_rt", "track", "long.mp4", "--csv", "long.csv", "--device", "cpu"]
    readings = []
    with subprocess.Popen(line, cwd=folder) as process:
        while process.poll() is None:
            readings.append(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) / 256)
            time.sleep(0.2)
    early, late = (readings[round(share * len(readings))] for share in (0.1, 0.95))
    print(f"over {minutes:g} minutes of video: {early:.0f} MB a tenth of the way in, {late:.0f} MB near the end")


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("video")
    parser.add_argument("--minutes", type=float, default=60, help="of video for the memory check; 0 for none")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rates(arguments.video, Path(folder))
        drawing(arguments.video)
        if arguments.minutes and sys.platform == "linux":
            memory(arguments.minutes, Path(folder))


if __name__ == "__main__":
    with brief_errors("files.py"):
        main()
