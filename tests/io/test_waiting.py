"""Servers that state no length, sources that stall, cameras, and forks."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice

import av
import numpy as np
import pytest
from helpers import write_video

import ddfa_rt
from ddfa_rt.cli.pipeline import feed
from ddfa_rt.cli.signals import interruption
from ddfa_rt.io import cameras, video
from ddfa_rt.outputs import Output

posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, signals and fork")


def clip(path, frames=40, seed=0, **options):
    images = np.random.default_rng(seed).integers(256, size=(frames, 16, 16, 3), dtype=np.uint8)
    return write_video(path, images, **options).read_bytes()


@contextmanager
def serving(body, seconds=0):
    """A URL on loopback that sends `body()` over that long, and states no length."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                for piece in np.array_split(np.frombuffer(body(), np.uint8), 40):
                    self.wfile.write(piece.tobytes())
                    time.sleep(seconds / 40)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/bob/SECRET/1"
        server.shutdown()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("name", "copies"), [("a.ts", 1), ("a.ts", 2), ("a.h264", 1)])
def test_a_file_served_with_no_length_is_read_once_and_whole(tmp_path, name, copies):
    data = clip(tmp_path / name) * copies
    with serving(lambda: data) as url, ddfa_rt.read_video(url) as source:
        assert [frame.time_s for frame in islice(source, 99)] == pytest.approx(np.arange(40 * copies) / 25)
    assert "SECRET" not in source.name


def test_a_file_served_no_faster_than_it_plays_still_ends(tmp_path):
    data = clip(tmp_path / "a.ts")
    with serving(lambda: data, 1.6) as url, ddfa_rt.read_video(url) as source:
        assert source.is_live
        assert max(frame.index for frame in islice(source, 99)) == 39
        assert not source.is_live


def test_a_live_broadcast_over_http_is_live_and_reconnects(tmp_path):
    seeds = count()
    with serving(lambda: clip(tmp_path / "a.ts", seed=next(seeds)), 1.6) as url, ddfa_rt.read_video(url) as source:
        assert any(frame.index > 40 for frame in source)
        assert source.is_live


@contextmanager
def stalled_pipe(path, data):
    os.mkfifo(path)
    writer = os.open(path, os.O_RDWR)
    os.write(writer, data)
    try:
        yield path
    finally:
        os.close(writer)


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_pipe_and_its_frames_are_kept(tmp_path, number):
    data = clip(tmp_path / "a.nut", codec="rawvideo")
    with stalled_pipe(tmp_path / "pipe", data) as pipe, ddfa_rt.read_video(pipe) as source, interruption():
        assert len(list(islice(source, 30))) == 30
        signal.raise_signal(number)
        assert len(list(source)) == 10


@posix
def test_a_run_that_was_stopped_on_a_stalled_pipe_is_not_whole(tmp_path):
    class StopAfterTheLast(Output):
        def write(self, frame, faces):
            if frame.index == 39:
                threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGTERM)).start()

    data = clip(tmp_path / "a.nut", codec="rawvideo")
    with stalled_pipe(tmp_path / "pipe", data) as pipe, ddfa_rt.read_video(pipe) as source, interruption() as stop:
        assert feed(source, ddfa_rt.Tracker(device="cpu"), [StopAfterTheLast()], stop) is False


@posix
def test_ctrl_c_ends_the_opening_of_a_pipe_that_sends_nothing(tmp_path):
    with stalled_pipe(tmp_path / "pipe", b"") as pipe, pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        ddfa_rt.read_video(pipe)


UNREAD_OUTPUT = """
import sys
from ddfa_rt.cli.pipeline import feed
from ddfa_rt.cli.signals import interruption
with interruption() as stop:
    print("ready", file=sys.stderr, flush=True)
    print("x" * 10**6)
sys.exit(3 * stop.is_set())
"""


@posix
def test_a_signal_ends_a_write_that_nobody_reads():
    with subprocess.Popen([sys.executable, "-c", UNREAD_OUTPUT], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.peek(1)
        time.sleep(0.1)
        run.terminate()
        assert run.wait(30) == 3


FORKED = """
import os, signal, sys, ddfa_rt
from ddfa_rt.outputs import OverlayWriter

with ddfa_rt.read_video("a.mp4", threads=4) as video, OverlayWriter("out.mp4") as overlay:
    for frame in video:
        overlay.write(frame, [])
        if frame.index == 20:
            if not os.fork():
                signal.alarm(20)
                try:
                    next(video)
                except RuntimeError:
                    sys.exit(len(list(ddfa_rt.read_video("a.mp4"))))
            print(os.waitstatus_to_exitcode(os.wait()[1]))
"""


@posix
def test_a_forked_child_exits_and_leaves_the_parents_video_and_overlay_alone(tmp_path, portrait):
    write_video(tmp_path / "a.mp4", [portrait] * 30)
    assert subprocess.check_output([sys.executable, "-c", FORKED], cwd=tmp_path, timeout=120).split() == [b"30"]
    assert len(list(ddfa_rt.read_video(tmp_path / "out.mp4"))) == 30


def test_a_camera_that_sends_no_first_picture_times_out(monkeypatch):
    import cv2

    unstuck, released = threading.Event(), threading.Event()

    class Capture:
        def __init__(self, _):
            self.isOpened, self.read, self.release = lambda: True, lambda: (not unstuck.wait(30), None), released.set

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    with pytest.raises(TimeoutError, match=r"camera 0 has sent no frame for 0\.2 s"):
        ddfa_rt.read_video(0, timeout_s=0.2)
    unstuck.set()
    assert released.wait(10)


@pytest.mark.parametrize("refuses", [False, True])
@pytest.mark.parametrize(("kind", "wish"), [("v4l2", {"input_format": "mjpeg"}), ("dshow", {"framerate": "30.0"})])
def test_a_named_camera_is_asked_for_its_full_rate_first(tmp_path, monkeypatch, kind, wish, refuses):
    clip(tmp_path / "a.avi", codec="mjpeg", pixels="yuvj420p")
    asked, size = [], {"video_size": "1280x720"}

    def open_camera(address, name, options, format):
        asked.append(options)
        if refuses and options != size:
            raise OSError("Invalid argument")
        return av.open(str(tmp_path / "a.avi"))

    monkeypatch.setattr(video, "camera_address", lambda name: (name, kind))
    monkeypatch.setattr(cameras, "open_container", open_camera)
    with ddfa_rt.read_video("camera:Brio", size=(1280, 720)) as source:
        assert next(source).image.shape == (16, 16, 3)
    assert asked[: 1 + refuses] == [wish | size, size][: 1 + refuses]
