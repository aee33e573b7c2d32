"""Workers on a Ray cluster."""

import logging
import os
import signal
import threading
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from typing import Any

from ddfa_rt.base.extras import require
from ddfa_rt.batch.task import POLL_S, WORKERS_A_GPU, Outcome, Task, track_file


def slots(resources: Mapping[str, float], device: str) -> dict[str, int]:
    """How many workers of each device the cluster has room for. Those on a GPU take a core too."""
    on_gpus = 0 if device == "cpu" else WORKERS_A_GPU * int(resources.get("GPU", 0))
    if device.startswith("cuda"):
        if not on_gpus:
            raise ValueError(f"--device is {device}, but the Ray cluster has no GPU.")
        return {"cuda": on_gpus}
    return {"cuda": on_gpus, "cpu": max(int(resources.get("CPU", 0)) - on_gpus, 0 if on_gpus else 1)}


def run_on_ray(
    tasks: Sequence[Task], stop: threading.Event, *, address: str, workers: int | None
) -> Generator[tuple[Task, Outcome], None, None]:
    """Each task as it ends. The cluster is measured again and again, since machines may join and leave."""
    if address == "local":
        raise ValueError("--ray takes the address of a running cluster. Leave it out to use this machine.")
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray = require("ray", "ray")
    waiting, running = deque(tasks), dict[Any, tuple[Task, str]]()
    on_termination = signal.getsignal(signal.SIGTERM)
    with ray.init(address, log_to_driver=False, logging_level=logging.ERROR):
        signal.signal(signal.SIGTERM, on_termination)  # Ray's own would exit with no summary.
        remote = {
            "cpu": ray.remote(num_cpus=1, max_retries=0)(track_file),
            "cuda": ray.remote(num_cpus=0, num_gpus=1 / WORKERS_A_GPU, max_retries=0, max_calls=0)(track_file),
        }
        while (waiting or running) and not stop.is_set():
            asked = tasks[0].options["device"]
            for device, room in slots(ray.cluster_resources(), asked).items():
                placed = [reference for reference, (_, kind) in running.items() if kind == device]
                for reference in placed if device == "cuda" and not room else ():  # The last GPU has left.
                    ray.cancel(reference)
                for _ in range(room - len(placed)):
                    if waiting and len(running) < (workers or len(tasks)):
                        task = waiting.popleft()
                        # A GPU's machine may lack CUDA's packages, and with "auto" can still use its CPU.
                        chosen = "auto" if (device, asked) == ("cuda", "auto") else device
                        running[remote[device].remote(task.on(chosen))] = task, device
            for reference in ray.wait(list(running), timeout=POLL_S)[0]:
                try:
                    outcome = ray.get(reference)
                except ray.exceptions.RayError as error:
                    outcome = Outcome(trouble=f"Its worker failed: {str(error).strip().splitlines()[-1]}")
                yield running.pop(reference)[0], outcome
