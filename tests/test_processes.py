"""Being a guest in someone else's program: threads, forks, global settings, and a machine that cannot be written to."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from helpers import gap

import ddfa_rt


def test_one_tracker_and_one_aligner_from_many_threads(aligner, portrait, turned_face, face):
    tracker, (turned,) = ddfa_rt.Tracker(device="cpu"), aligner.align(turned_face)
    with ThreadPoolExecutor(4) as threads:
        tracked, aligned = (
            threads.map(tracker.update, [portrait] * 60),
            threads.map(aligner.align, [portrait, turned_face] * 30),
        )
        assert all(found.id == 0 and gap(found, face) < 0.02 for (found,) in tracked)
        assert all(gap(found, wanted) == 0 for (found,), wanted in zip(aligned, [face, turned] * 30, strict=True))


def in_a_child(inherited, image, pipe):
    trackers = [ddfa_rt.Tracker(device="cpu", threads=threads) for threads in (1, 2)]
    pipe.send([tracker.update(image)[0] for tracker in (*trackers, *inherited)])
    inherited.clear()


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_child_process_tracks_whatever_its_parent_had_open(portrait, method):
    ours = [ddfa_rt.Tracker(device="cpu", threads=threads) for threads in (1, 2)]
    (wanted,), _ = (tracker.update(portrait) for tracker in ours)
    context = multiprocessing.get_context(method)
    reading, writing = context.Pipe()
    child = context.Process(target=in_a_child, args=(ours if method == "fork" else [], portrait, writing), daemon=True)
    child.start()
    assert reading.poll(120)
    faces = reading.recv()
    child.join(30)
    assert child.exitcode == 0
    assert len(faces) == (4 if method == "fork" else 2)
    assert max(gap(found, wanted) for found in faces) < 0.01


GUEST = f"""
import logging, os, signal, sys, threading, warnings
import cv2, numpy as np, threadpoolctl

def settings():
    return (
        {{name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}},
        getattr(os, "sched_getaffinity", int)(0), cv2.getNumThreads(), cv2.utils.logging.getLogLevel(), np.geterr(),
        [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["filepath"] in pools],
        logging.root.level, list(logging.root.handlers), warnings.showwarning, signal.getsignal(signal.SIGINT),
        sys.getswitchinterval(), threading.active_count(), np.random.get_state()[1].tolist(),
    )

pools = [pool["filepath"] for pool in threadpoolctl.threadpool_info()]
before = settings()
import ddfa_rt
with ddfa_rt.Tracker(threads=2) as tracker, ddfa_rt.read_video({str(ddfa_rt.SAMPLE_VIDEO)!r}) as video:
    assert len(tracker.update(next(video))) == 1
assert settings() == before
print(ddfa_rt.__file__)
"""


def test_with_nowhere_to_write_it_works_in_silence_and_changes_no_setting(tmp_path):
    package = shutil.copytree(
        Path(ddfa_rt.__file__).parent, tmp_path / "ddfa_rt", ignore=shutil.ignore_patterns("__pyc*")
    )
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()  # A file in a folder's place stops even root.
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "LOCALAPPDATA"), str(package / "__pycache__"))
    result = subprocess.run(
        [sys.executable, "-c", GUEST], cwd=tmp_path, env=os.environ | nowhere, capture_output=True, text=True
    )
    assert (result.stdout, result.stderr) == (f"{package / '__init__.py'}\n", "")
