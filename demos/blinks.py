"""Count each person's blinks.

python demos/blinks.py [VIDEO | CAMERA_INDEX | sample]
"""

import sys
from collections.abc import Iterator
from contextlib import suppress

import ddfa_rt
from ddfa_rt.outputs import Event, Events


def events_in(source: str) -> Iterator[Event]:
    """Each as soon as it has ended."""
    tracker = ddfa_rt.Tracker()
    video = ddfa_rt.read_video(
        int(source) if source.isdecimal() else ddfa_rt.SAMPLE_VIDEO if source == "sample" else source
    )
    with video, Events() as found, suppress(KeyboardInterrupt):
        for frame in video:
            found.write(frame, tracker.update(frame))
            yield from found.events
            found.events.clear()
    yield from found.events


def main(source: str = "0") -> None:
    blinks = 0
    for event in events_in(source):
        if event.kind == "blink":
            blinks += 1
            print(f"{event.start_s:7.2f} s  person {event.person}  {1000 * event.duration_s:.0f} ms", flush=True)
    print(f"{blinks} blinks")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"blinks.py: {error}")
