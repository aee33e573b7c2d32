"""Count each person's blinks.

python demos/blinks.py [SOURCE]
"""

import sys
from collections import Counter
from contextlib import suppress

import ddfa_rt
from ddfa_rt.cli import brief_errors, resolve_source

SHUT, OPEN = 0.55, 0.3  # Two levels, so that a lid which hovers at one is not counted again and again.


def main(source: str = "0") -> None:
    tracker, blinks, shut = ddfa_rt.Tracker(), Counter[int](), set()
    with ddfa_rt.read_video(resolve_source(source)) as video, suppress(KeyboardInterrupt):
        for frame in video:
            for face in tracker.update(frame):
                closure = (face.blendshapes["eyeBlinkLeft"] + face.blendshapes["eyeBlinkRight"]) / 2
                if closure > SHUT and face.id not in shut:
                    shut.add(face.id)
                    blinks[face.id] += 1
                    print(f"{frame.time_s:7.2f} s  face {face.id}  blink {blinks[face.id]}", flush=True)
                elif closure < OPEN:
                    shut.discard(face.id)
    print(f"{blinks.total()} blinks")


if __name__ == "__main__":
    with brief_errors("blinks.py"):
        main(*sys.argv[1:2])
