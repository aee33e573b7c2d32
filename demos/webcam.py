"""Show the mesh, the pose axes and the frame rate, live. Q or Esc quits.

python demos/webcam.py              the first camera
python demos/webcam.py talk.mp4     a file, a URL, another camera's index, or "sample"
"""

import argparse
import sys
import time

import ddfa_rt
from ddfa_rt.outputs import Window


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?", default="0")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    source = int(arguments.source) if arguments.source.isdecimal() else arguments.source
    with ddfa_rt.read_video(ddfa_rt.SAMPLE_VIDEO if source == "sample" else source) as video, Window() as window:
        tracker = ddfa_rt.Tracker(device=arguments.device)
        for frame in video:
            start = time.perf_counter()
            faces = tracker.update(frame)
            took_ms = 1000 * (time.perf_counter() - start)
            window.show(ddfa_rt.draw(frame, faces), frame.time_s, f"tracking {took_ms:.1f} ms on {tracker.device}")
            if window.dismissed:
                break


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"webcam.py: {error}")
    except KeyboardInterrupt:
        pass
