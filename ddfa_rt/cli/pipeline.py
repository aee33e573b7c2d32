"""Overlap decoding, tracking and encoding."""

import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from tqdm import tqdm

from ddfa_rt.io.video import Video
from ddfa_rt.outputs import Output, OverlayWriter, Window
from ddfa_rt.outputs.pacing import Pacer
from ddfa_rt.outputs.puppet import Sender
from ddfa_rt.tracker import Tracker

AHEAD = 10  # Frames that may wait between two threads.


def feed(video: Video, tracker: Tracker, outputs: list[Output], stop: threading.Event) -> bool:
    """Track the video into the outputs until it ends, `stop` is set, or a window is dismissed.

    Returns:
        Whether the outputs are whole. A live source has no end but the one that its user chooses.
    """
    # Of the outputs only the overlay is worth a thread: its encoder lets go of the interpreter.
    slow = [output for output in outputs if isinstance(output, OverlayWriter)]
    quick = [output for output in outputs if output not in slow]
    windows = [output for output in outputs if isinstance(output, Window)]
    pacer = Pacer() if not video.is_live and any(isinstance(output, Sender) for output in outputs) else None
    reads: deque[Future[Any]] = deque()
    writes: deque[Future[None]] = deque()
    whole = video.is_live
    progress = tqdm(total=video.frame_count, unit=" frames", disable=None, leave=False)
    with ThreadPoolExecutor(1) as decoder, ThreadPoolExecutor(1) as encoder, progress:
        while not (stop.is_set() or any(window.dismissed for window in windows)):
            while not video.is_live and len(reads) < AHEAD:  # Reading a live source ahead would be lag.
                reads.append(decoder.submit(next, video, None))
            frame = reads.popleft().result() if reads else video.poll(wait_s=0.2)
            if frame is None:
                if video.is_live:
                    continue
                whole = not stop.is_set()  # A stalled source also ends when it is told to stop.
                break
            faces = tracker.update(frame)
            if pacer:
                pacer.wait_for(frame.time_s)
            for output in quick:
                output.write(frame, faces)
            writes.extend(encoder.submit(output.write, frame, faces) for output in slow)
            while len(writes) > AHEAD:
                writes.popleft().result()
            progress.update()
        for write in writes:
            write.result()
    return whole
