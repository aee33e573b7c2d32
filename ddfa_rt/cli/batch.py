"""`ddfa-rt batch`."""

import sys
import time
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ddfa_rt.cli import options as shared
from ddfa_rt.cli import usable_cores
from ddfa_rt.cli.signals import interruption


@shared.with_settings(shared.tracker_settings, shared.fitting_settings)
def batch(
    settings: dict[str, Any],
    folder: Annotated[Path, Argument(help="Videos, at any depth.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Where the tables go. Run again with the same one to resume.")],
    workers: Annotated[int | None, Option(min=1, help="Files at once. [default: one for each core]")] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster; 'auto' finds one.")] = None,
    neutral: shared.Neutral = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace tables that were edited, or are of another video, model or options.")
    ] = False,
) -> None:
    """Track every video under a folder into one CSV each."""
    from ddfa_rt import Tracker
    from ddfa_rt.batch.cluster import run_on_ray
    from ddfa_rt.batch.job import Workers, run_job
    from ddfa_rt.batch.local import run_locally, worker_devices
    from ddfa_rt.fitting.devices import check_device

    # A wrong option is one error now, and not one for every file. A cluster's GPUs need not be this machine's.
    check_device(settings["device"])
    here: dict[str, Any] = settings | {"device": "cpu" if ray else settings["device"]}
    with Tracker(**here) as tracker:
        devices = worker_devices(here["device"], tracker.device, workers, usable_cores())
    run: Workers = partial(run_locally, devices=devices)
    if ray:
        run = partial(run_on_ray, address=ray, workers=workers)
    started = time.perf_counter()
    defaults = shared.tracker_settings() | shared.fitting_settings() | {"neutral": False}
    with interruption() as stop:
        report = run_job(folder, out, settings | {"neutral": neutral}, defaults, run, stop, overwrite=overwrite)

    rate = report.frames / (time.perf_counter() - started)
    lines = [f"{report.videos} videos: {report.tracked} tracked, {report.done_before} done before"]
    lines += [f"{report.frames} frames, {rate:.0f} a second"] * bool(report.frames)
    if report.outdated:
        lines.append(f"{report.outdated} of those are from another release of ddfa-rt; --overwrite makes them anew")
    if report.other_files:
        kinds = sorted({path.suffix.lower() or "no suffix" for path in report.other_files})
        lines.append(f"{len(report.other_files)} other files left out ({', '.join(kinds[:12])})")
    if report.troubles:
        lines.append(f"{len(report.troubles)} with trouble:")
        lines += [f"  {str(video)!r}: {trouble}" for video, trouble in sorted(report.troubles.items())]
    lines += ["Interrupted. Run the same command to go on."] * stop.is_set()
    print(*lines, sep="\n", file=sys.stderr)
    raise typer.Exit(130 if stop.is_set() else 1 if report.troubles else 0)
