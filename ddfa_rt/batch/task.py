"""The work on one video, as a worker on any machine does it."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

POLL_S = 0.2  # How often a job that waits for its workers looks whether it was told to stop.
WORKERS_A_GPU = 4  # Decoding bounds a worker, so one alone would leave its GPU idle.


class Task(NamedTuple):
    video: Path
    table: Path  # Where to write, which is not yet where the table will stay.
    options: dict[str, Any]  # The `Tracker`'s, and the table's `neutral`.
    model_digest: str
    decoder_threads: int = 1

    def on(self, device: str) -> "Task":
        return self._replace(options=self.options | {"device": device})


class Outcome(NamedTuple):
    frames: int = 0  # With none, there is no table.
    trouble: str = ""


def track_file(task: Task) -> Outcome:
    """Never raises for the file's sake: what went wrong is the outcome."""
    from ddfa_rt import Tracker, read_video
    from ddfa_rt.io.decoding import DamagedVideoWarning
    from ddfa_rt.model_folder import open_model
    from ddfa_rt.outputs.tables import CsvWriter

    frames, options = 0, dict(task.options)
    neutral = options.pop("neutral", False)
    try:
        if open_model(task.options.get("model")).digest != task.model_digest:
            raise ValueError("The worker has another model. Install the same ddfa-rt on every machine.")
        with (
            warnings.catch_warnings(record=True, action="always", category=DamagedVideoWarning) as caught,
            read_video(task.video, threads=task.decoder_threads) as video,
            Tracker(**options) as tracker,
            CsvWriter(task.table, neutral=neutral, options=options | {"device": tracker.device}) as table,
        ):
            for frame in video:
                table.write(frame, tracker.update(frame))
                frames += 1
        trouble = " ".join(str(note.message) for note in caught if note.category is DamagedVideoWarning)
        if trouble:  # Damage is for good, but a network share that failed for a moment must not cut a table short.
            with warnings.catch_warnings(action="ignore", category=DamagedVideoWarning):
                if sum(1 for _ in read_video(task.video, threads=task.decoder_threads)) != frames:
                    raise OSError("Reading it failed partway, though not every time.")
    except Exception as error:
        return Outcome(trouble=str(error) or type(error).__name__)
    return Outcome(frames, trouble)
