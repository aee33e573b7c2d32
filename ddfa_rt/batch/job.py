"""Work out what is left to do, have workers do it, and keep the results."""

import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ddfa_rt.batch.ledger import Ledger, Making, Standing
from ddfa_rt.batch.task import Outcome, Task
from ddfa_rt.batch.videos import find_videos
from ddfa_rt.model_folder import open_model

Workers = Callable[[Sequence[Task], threading.Event], Generator[tuple[Task, Outcome], None, None]]


@dataclass
class Report:
    videos: int
    other_files: list[Path]
    troubles: dict[Path, str] = field(default_factory=dict)
    done_before: int = 0
    outdated: int = 0  # Of those done before, the ones from another release.
    tracked: int = 0
    frames: int = 0


def run_job(
    folder: Path,
    out: Path,
    options: dict[str, Any],
    defaults: dict[str, Any],
    workers: Workers,
    stop: threading.Event,
    *,
    overwrite: bool,
) -> Report:
    """Track each video under `folder` that has no table in `out`; with `overwrite`, also those whose table differs."""
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder." if folder.exists() else f"{folder} does not exist.")
    folder, digest = folder.absolute(), open_model(options.get("model")).digest
    ledger = Ledger(folder, out.absolute(), Making.of(digest, options, defaults), overwrite=overwrite)
    videos, others, unreadable = find_videos(folder)
    if not videos and not unreadable:
        raise FileNotFoundError(f"{folder} holds no videos.")
    report = Report(len(videos), [path for path in others if not path.name.endswith((".csv", ".csv.json"))], unreadable)

    with ledger.held():
        origins: dict[Path, dict[str, Any]] = {}
        for video in takewhile(lambda _: not stop.is_set(), videos):
            try:
                origin = ledger.origin(video)
                standing, trouble = ledger.standing(video, origin)
                if standing is Standing.TO_DO:
                    origins[video] = origin
                report.done_before += standing in (Standing.DONE, Standing.OUTDATED)
                report.outdated += standing is Standing.OUTDATED
                report.troubles |= {video: trouble} if trouble else {}
            except OSError as error:
                report.troubles[video] = error.strerror or str(error)

        longest_first = sorted(origins, key=lambda video: -origins[video]["bytes"])
        tasks = [Task(folder / video, ledger.draft(), options, digest) for video in longest_first]
        total = sum(origin["bytes"] for origin in origins.values())
        progress = tqdm(total=total, unit="B", unit_scale=True, smoothing=0, disable=None, leave=False)
        with progress, closing(workers(tasks, stop)) as results:
            for task, outcome in results:
                video = task.video.relative_to(folder)
                if outcome.trouble:
                    trouble = outcome.trouble.replace(str(task.video), "It").replace(str(task.table), "Its table")
                    report.troubles[video], outcome = trouble, outcome._replace(trouble=trouble)
                try:
                    if outcome.frames:
                        ledger.accept(video, origins[video], task.table, outcome)
                        report.tracked, report.frames = report.tracked + 1, report.frames + outcome.frames
                except OSError as error:
                    report.troubles[video] = error.strerror or str(error)
                progress.update(origins[video]["bytes"])
    return report
