import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import write_video
from PIL import Image, ImageGrab

import ddfa_rt
from ddfa_rt.cli import SAMPLE
from ddfa_rt.training.synthesis import profiling

ROOT = Path(__file__).parents[2]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_track_writes_everything_without_opencv_or_torch(command, tmp_path):
    for module in ("cv2", "torch", "onnx", "scipy"):  # Found first, as the working folder leads the path.
        (tmp_path / f"{module}.py").write_text("raise ImportError('libGL.so.1: cannot open shared object file')")
    result = command(
        "track",
        "sample",
        "-o",
        "a.mp4",
        "--csv",
        "a.csv",
        "--jsonl",
        "-",
        "--glb",
        "a.glb",
        "--plot",
        "a.png",
        "--device",
        "cpu",
    )
    assert result.returncode == 0, result.stderr
    assert "face 0: 0.00 to 3.97 s, in 100.0% of frames" in result.stderr
    assert "%|" not in result.stderr
    assert [len(json.loads(line)["faces"]) for line in result.stdout.splitlines()] == [1] * 120
    assert len(rows(tmp_path / "a.csv")) == len(list(ddfa_rt.read_video(tmp_path / "a.mp4"))) == 120
    assert (tmp_path / "a.glb").read_bytes()[:4] == b"glTF"
    assert Image.open(tmp_path / "a.png").width > 500


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["track", "gone.mp4"], "gone.mp4 does not exist"),
        (["track", "99"], "camera 99 cannot be opened"),
        (["track", "in.mp4", "--device", "cuda:63"], "device='cuda:63' cannot be used"),
        (["track", "in.mp4", "-o", "./in.mp4", "--overwrite"], "is an input"),
        (["track", "file://{here}/in.mp4", "-o", "in.mp4", "--overwrite"], "is an input"),
        (["align", "http://me:hunter2@127.0.0.1/a.jpg"], "http:/***@127.0.0.1/***"),
        (["track", "in.mp4", "--csv", "old.csv"], "old.csv exists"),
        (["track", "in.mp4", "--csv", "new", "--jsonl", "new"], "two outputs"),
        (["track", "in.mp4", "--csv", "nowhere/a.csv"], "nowhere/a.csv could not be written"),
        (["track", "in.mp4", "--csv", "old.csv", "--overwrite", "--plot", "a.txt"], "a.txt must end in"),
        (["track", "in.mp4", "rtsp://me:hunter2@127.0.0.1/a"], "rtsp://***@127.0.0.1/***"),
        (["align", "old.csv"], "old.csv is not a photo"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(command, tmp_path, arguments, message):
    shutil.copy(SAMPLE, tmp_path / "in.mp4")
    (tmp_path / "old.csv").write_text("mine")
    result = command(*(argument.format(here=tmp_path) for argument in arguments))
    assert result.returncode != 0
    (line,) = result.stderr.splitlines()
    assert line.startswith("ddfa-rt: ")
    assert message in line
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {
        "in.mp4": SAMPLE.read_bytes(),
        "old.csv": b"mine",
    }


@posix
def test_ctrl_c_leaves_valid_files(tmp_path, sample_frames):
    write_video(
        tmp_path / "long.avi", [image[::2, ::2] for image in sample_frames] * 8, codec="mjpeg", pixels="yuvj420p"
    )
    line = [sys.executable, "-m", "ddfa_rt", "track", "long.avi", "-o", "a.mp4", "--csv", "a.csv", "--jsonl", "-"]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, errors = process.communicate()
    assert process.returncode == 130
    assert "Interrupted" in errors
    assert 0 < len(rows(tmp_path / "a.csv")) == len(list(ddfa_rt.read_video(tmp_path / "a.mp4"))) < 960


@posix
@pytest.mark.parametrize("output", [("--csv", "a.csv"), ("-o", "a.mp4"), ("--glb", "a.glb")])
def test_a_full_disk_leaves_no_broken_file(command, tmp_path, output):
    import resource

    command("track", "sample", *output)  # Fills numba's cache, which the limit would break too.
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = command(
        "track",
        "sample",
        *output,
        "--overwrite",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert (result.returncode, result.stderr) == (1, f"ddfa-rt: {output[1]} could not be written: File too large.\n")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_align_does_a_folder_past_a_broken_photo(command, tmp_path, portrait, scenery):
    for name, image in (("=1+1,ü.jpg", portrait), ("table.png", scenery)):
        Image.fromarray(image[..., ::-1]).save(tmp_path / name)
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8")
    result = command("align", ".", "--csv", "a.csv", "-o", "out", "--obj", "out")
    assert result.returncode == 1
    assert "broken.jpg" in result.stderr
    assert [(row["file"], row["success"]) for row in rows(tmp_path / "a.csv")] == [
        ("./=1+1,ü.jpg", "1"),
        ("table.png", "0"),
    ]
    assert {"=1+1,ü.jpg.obj", "=1+1,ü.jpg.png", "table.png.png"} < {path.name for path in (tmp_path / "out").iterdir()}


def test_info_says_which_device_and_why(command):
    lines = command("info", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}).stdout.splitlines()
    assert lines[1].startswith("device:  cpu")
    assert lines[2].startswith("why:     CUDA cannot be used: ")


def test_onnxruntime_is_told_not_to_report():
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    program = "import ddfa_rt, os, sys; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).split() == [
        "1",
        "False",
    ]


@pytest.fixture
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("needs Xvfb")
    with subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "800x600x24"], stdout=subprocess.PIPE, text=True
    ) as server:
        yield f":{server.stdout.readline().strip()}"
        server.terminate()


@pytest.mark.parametrize(("demo", "colour"), [("webcam.py", (130, 235, 165)), ("glasses.py", (200, 30, 40))])
def test_a_demo_draws_in_a_real_window(display, demo, colour):
    drawn, deadline = 0, time.monotonic() + 90
    line = [sys.executable, ROOT / "demos" / demo, "sample"]
    with subprocess.Popen(line, env=os.environ | {"DISPLAY": display}) as process:
        while process.poll() is None and time.monotonic() < deadline:
            screen = np.asarray(ImageGrab.grab(xdisplay=display), np.int16)
            drawn = max(drawn, (np.abs(screen - colour).max(-1) < 25).sum())
            time.sleep(0.3)
        process.kill()
    assert process.returncode == 0
    assert drawn > 100


def test_a_callers_own_window_opens_after_reading_video(display):
    program = (
        f"import cv2, ddfa_rt; cv2.imshow('mine', next(ddfa_rt.read_video({str(SAMPLE)!r})).image); cv2.waitKey(1)"
    )
    assert (
        subprocess.run([sys.executable, "-c", program], env=os.environ | {"DISPLAY": display}, timeout=60).returncode
        == 0
    )


def test_the_blink_counter_counts(tmp_path, portrait, face):
    shut = face.parameters.copy()
    shut[[205 + ddfa_rt.BLENDSHAPES.index(f"eyeBlink{side}") for side in ("Left", "Right")]] = 1
    blink = cv2.remap(
        portrait,
        profiling.profile(face.face_model, face.parameters, shut, 320, np.zeros(3)).source,
        None,
        cv2.INTER_LINEAR,
    )
    clip = write_video(tmp_path / "a.mp4", ([portrait] * 8 + [blink] * 2) * 3)
    assert (
        subprocess.check_output([sys.executable, ROOT / "demos/blinks.py", clip], text=True).splitlines()[-1]
        == "3 blinks"
    )


@posix
def test_a_terminal_shows_progress_with_rate_and_time_left(tmp_path):
    import termios

    ours, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    line, environment = [sys.executable, "-m", "ddfa_rt", "track", "sample"], os.environ | {"TQDM_MININTERVAL": "0"}
    shown = b""
    with subprocess.Popen(line, stderr=terminal, env=environment):
        os.close(terminal)
        while b"frames a second" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert re.search(rb"\d+/120 \[\d\d:\d\d<\d\d:\d\d, *[\d.]+ frames/s\]", shown)
