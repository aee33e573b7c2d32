"""These need a GPU. They skip without one, and fail instead under DDFA_REQUIRE_CUDA=1."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import gap

import ddfa_rt
from ddfa_rt.backends.cpu.backend import CpuBackend
from ddfa_rt.backends.cuda.engines import supports
from ddfa_rt.fitting import cuda_startup as startup
from ddfa_rt.fitting.cascade import Cascade

pytestmark = pytest.mark.usefixtures("real_gpu")


@pytest.mark.parametrize("runner", startup.RUNNERS)
def test_each_runner_matches_float32_at_every_batch_size(real_gpu, model, portrait, monkeypatch, runner):
    if not supports(pytest.importorskip(runner), real_gpu.capability):
        pytest.skip(f"{runner} does not support this GPU")
    monkeypatch.setattr(startup, "RUNNERS", (runner,))
    cuda, cpu = Cascade(startup.open_cuda(model, 0), model, 3), Cascade(CpuBackend(model, 1, exact=True), model, 3)
    for count in (1, 3, 17, 300, 1):
        starts = model.face_model.frontal_start(
            np.random.default_rng(count).normal([160, 160, 130, 0], [6, 6, 8, 0.2], (count, 4))
        )
        points, wanted = (
            model.face_model.landmarks.in_image(cascade.run([portrait] * count, starts)) for cascade in (cuda, cpu)
        )
        assert np.mean(list(map(gap, points, wanted))) < 0.002


def test_trackers_in_two_threads_follow_a_moving_face(portrait, face):
    def follow(speed):
        tracker = ddfa_rt.Tracker(device="cuda", smoothing=0)
        return [tracker.update(np.roll(portrait, speed * index, axis=1))[0] for index in range(20)][-1]

    with ThreadPoolExecutor(2) as threads:
        for speed, last in zip((2, -2), threads.map(follow, (2, -2)), strict=True):
            assert gap(last.landmarks - [19 * speed, 0, 0], face) < 0.015


@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_a_frame_still_being_written_on_the_callers_stream(portrait, face, library):
    arrays, aligner = pytest.importorskip(library), ddfa_rt.Aligner(device="cuda")
    on_gpu = {"device": "cuda"} if library == "torch" else {}
    pixels, ballast = arrays.asarray(portrait.copy(), **on_gpu), arrays.ones(1 << 28, **on_gpu)
    frame = arrays.zeros_like(pixels)
    arrays.cuda.synchronize() if library == "torch" else arrays.cuda.Device().synchronize()
    with arrays.cuda.Stream():
        for _ in range(50):  # Keeps the stream busy for long enough that a reader who did not wait would see black.
            ballast += 1
        frame += pixels
        (found,) = aligner.align(frame)
        (from_floats,) = aligner.align(frame / 255)
    assert max(gap(found, face), gap(from_floats, face)) < 0.01
    assert aligner.meshes([found]).get()[0] == pytest.approx(found.vertices, abs=1e-2)
    assert len(ddfa_rt.Aligner(device="cpu").align(frame)) == 1


def test_a_second_gpu_does_not_disturb_the_first(portrait, face):
    if pytest.importorskip("cupy").cuda.runtime.getDeviceCount() < 2:
        pytest.skip("needs two GPUs")
    trackers = [ddfa_rt.Tracker(device=f"cuda:{index}") for index in range(2)]
    assert max(gap(tracker.update(portrait)[0], face) for tracker in trackers * 3) < 0.015
