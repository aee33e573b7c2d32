import socket
import sys
import threading
import time
import traceback
from fractions import Fraction
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from itertools import islice

import av
import numpy as np
import pytest
from helpers import gap, tone, write_video
from PIL import Image

import ddfa_rt
from ddfa_rt.io import cameras
from ddfa_rt.io.secrets import redact
from ddfa_rt.outputs import OverlayWriter


def first_face(path):
    with ddfa_rt.read_video(path) as video:
        (face,) = ddfa_rt.Tracker(device="cpu").update(next(video))
    return face


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("näme: 100%d [x]?.mp4", "libx264", "yuv420p"),
        ("ten.mov", "libx264", "yuv420p10le"),
        ("old.avi", "mjpeg", "yuvj422p"),
        ("web.webm", "libvpx-vp9", "yuv420p"),
        ("broadcast.ts", "libx264", "yuv420p"),
        ("raw.h264", "libx264", "yuv420p"),
        ("moving.gif", "gif", "rgb8"),
    ],
)
def test_formats(tmp_path, portrait, face, name, codec, pixels):
    path = write_video(tmp_path / name, [portrait] * 6, codec=codec, pixels=pixels)
    frames = list(ddfa_rt.read_video(path))
    assert [frame.index for frame in frames] == list(range(6))
    assert [frame.time_s for frame in frames] == pytest.approx(np.arange(6) / 25, abs=1e-3)
    assert np.abs(frames[0].image.mean((0, 1)) - portrait.mean((0, 1))).max() < 6
    assert gap(first_face(path), face) < 0.012


def test_odd_size(tmp_path, portrait, face):
    path = write_video(tmp_path / "odd.webm", [portrait[:311, :301]], codec="libvpx-vp9")
    assert next(ddfa_rt.read_video(path)).image.shape == (311, 301, 3)
    assert gap(first_face(path), face) < 0.01


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_phone_rotation(tmp_path, portrait, face, turns, mirrored):
    upright = portrait[:, :280]
    path = write_video(
        tmp_path / "phone.mp4",
        [np.rot90(upright[:, :: -1 if mirrored else 1], -turns)],
        prepare=lambda _, stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert np.abs(next(ddfa_rt.read_video(path)).image.astype(int) - upright).mean() < 8
    assert gap(first_face(path), face) < 0.01


def test_a_title_that_is_not_utf8(tmp_path, portrait, face):
    path = write_video(tmp_path / "old.avi", [portrait], prepare=lambda file, _: file.metadata.update(title="cafe!"))
    assert b"cafe!" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"cafe!", "café!".encode("latin-1")))
    assert gap(first_face(path), face) < 0.01


def test_broadcasts_joined_under_other_stream_numbers(tmp_path, sample_frames):
    parts = [write_video(tmp_path / f"{pid}.ts", sample_frames[:20], mpegts_start_pid=pid) for pid in ("256", "300")]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert len(list(ddfa_rt.read_video(tmp_path / "joined.ts"))) == 40


def test_the_sound_of_joined_broadcasts_reaches_the_overlay_whole(tmp_path, sample_frames):
    parts = [
        write_video(tmp_path / f"{pid}.ts", sample_frames[:25], prepare=tone(1), mpegts_start_pid=pid)
        for pid in ("256", "300")
    ]
    (joined := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    with OverlayWriter(tmp_path / "out.mp4", sound_from=joined) as overlay:
        for frame in ddfa_rt.read_video(joined):
            overlay.write(frame, [])
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert sum(part.samples for part in container.decode(audio=0)) / 48000 == pytest.approx(2, abs=0.15)


def test_a_frame_whose_image_was_replaced_is_tracked_as_replaced(tmp_path, portrait, turned_face):
    frame = next(ddfa_rt.read_video(write_video(tmp_path / "a.mp4", [portrait])))
    frame.image = turned_face
    (found,) = ddfa_rt.Tracker(device="cpu").update(frame)
    assert abs(found.pose.yaw_deg) > 20


def test_pixels_that_are_not_square(tmp_path, portrait, face):
    squeezed = np.array(Image.fromarray(portrait).resize((160, 320)))
    path = write_video(
        tmp_path / "dv.mp4",
        [squeezed],
        prepare=lambda _, stream: setattr(stream.codec_context, "sample_aspect_ratio", Fraction(2)),
    )
    assert gap(first_face(path), face) < 0.01


@pytest.mark.filterwarnings("error")
def test_times_come_from_the_container_and_longer_sound_is_no_damage(tmp_path, portrait):
    times = [0, 30, 100, 110, 400]
    path = write_video(tmp_path / "uneven.mp4", [portrait] * 5, times_ms=times, prepare=tone(3))
    assert [round(1000 * frame.time_s) for frame in ddfa_rt.read_video(path)] == times


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [("a.mp4", "libx264", "yuv420p"), ("a.mkv", "libx264", "yuv420p"), ("a.avi", "mjpeg", "yuvj420p")],
)
def test_a_file_cut_short_gives_its_good_frames_and_says_so(tmp_path, sample_frames, name, codec, pixels):
    index_first = {"movflags": "+faststart"} if name == "a.mp4" else {}
    path = write_video(tmp_path / name, sample_frames[:50], codec=codec, pixels=pixels, **index_first)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    with pytest.warns(UserWarning, match="cut short"):
        assert 10 < len(list(ddfa_rt.read_video(path))) < 45


def test_sources_that_are_not_video_fail_at_once(tmp_path):
    with av.open(str(tmp_path / "song.m4a"), "w") as container:
        tone(0.2)(container, None)
    (tmp_path / "notes.mp4").write_text("not a video")
    (tmp_path / "empty").mkdir()
    for name, message in (
        ("gone.mp4", "does not exist"),
        ("song.m4a", r"no video stream \(it holds: aac audio\)"),
        ("notes.mp4", "cannot be opened as video"),
        ("empty", "no photos"),
    ):
        with pytest.raises((OSError, ValueError), match=f"{name}.*{message}"):
            ddfa_rt.read_video(tmp_path / name)


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path):
    for number in (10, 2, 1):
        Image.new("L", (8, 8), number).save(tmp_path / f"frame{number}.PNG")
    (tmp_path / "._frame1.PNG").write_bytes(b"left by macOS")
    assert [(frame.image[0, 0, 0], frame.time_s) for frame in ddfa_rt.read_video(tmp_path, fps=10)] == [
        (1, 0),
        (2, 0.1),
        (10, 0.2),
    ]


@pytest.mark.parametrize("kind", ["exif", "RGBA", "P", "LA", "CMYK", "16 bits"])
def test_photos_as_people_save_them(tmp_path, aligner, portrait, face, kind):
    photo, path = Image.fromarray(portrait[..., ::-1]), tmp_path / ("a.jpg" if kind in ("exif", "CMYK") else "a.png")
    if kind == "exif":
        exif = Image.Exif()
        exif[0x0112] = 6
        photo.rotate(90).save(path, exif=exif)
    else:
        (
            Image.fromarray(np.array(photo.convert("L"), np.uint16) * 257) if kind == "16 bits" else photo.convert(kind)
        ).save(path)
    image = ddfa_rt.read_image(path)
    assert (image.shape, image.dtype) == ((320, 320, 3), np.uint8)
    assert gap(aligner.align(image)[0], face) < 0.01


@pytest.fixture
def webcam():
    """An MJPEG server on loopback. Each picture's grey level counts the pictures sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/missing"):
                return self.send_error(404)
            server.connections += 1
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=edge")
            self.end_headers()
            for _ in range(250 if self.path.startswith("/steady") else 30):
                picture = BytesIO()
                Image.new("RGB", (64, 48), (min(server.sent, 255),) * 3).save(picture, "JPEG", quality=100)
                self.wfile.write(
                    b"--edge\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
                    % (picture.tell(), picture.getvalue())
                )
                server.sent += 1
                time.sleep(0.02)
            return done.wait(30) if self.path.startswith("/stall") else None

        def log_message(self, *_):
            pass

    server, done = ThreadingHTTPServer(("127.0.0.1", 0), Handler), threading.Event()
    server.sent = server.connections = 0
    server.handle_error = lambda *_: None
    server.url = f"http://user:hunter2@127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    done.set()
    server.shutdown()
    server.server_close()


def test_a_slow_reader_gets_the_newest_frame(webcam):
    with ddfa_rt.read_video(f"{webcam.url}/steady") as video:
        first = next(video)
        while webcam.sent < 100:
            time.sleep(0.01)
        late = next(video)
    assert late.image.mean() > 70
    assert late.index > first.index + 50


def test_a_dropped_stream_reconnects_and_its_times_keep_rising(webcam):
    times = []
    with ddfa_rt.read_video(f"{webcam.url}/drop") as video:
        for frame in video:
            times.append(frame.time_s)
            if frame.image.mean() > 65:
                break
    assert webcam.connections >= 3
    assert (np.diff(times) > 0).all()


def test_a_stalled_stream_times_out_and_holds_up_no_other(webcam):
    with (
        ddfa_rt.read_video(f"{webcam.url}/stall", timeout_s=1) as stalled,
        ddfa_rt.read_video(f"{webcam.url}/steady") as steady,
    ):
        with pytest.raises(TimeoutError, match="no frame for 1 s") as error:
            list(stalled)
        assert "hunter2" not in str(error.value)
        assert steady.poll().index > 20


def test_a_password_reaches_no_error(webcam):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for url in (
            f"{webcam.url}/missing?key=hunter2",
            f"rtsp://user:hunter2@127.0.0.1:{unused.getsockname()[1]}/live",
        ):
            with pytest.raises(OSError, match=r"127\.0\.0\.1") as error:
                ddfa_rt.read_video(url)
            assert error.value.__context__ is None
            assert "hunter2" not in "".join(traceback.format_exception_only(error.value))
    assert redact("rtsp://me:a@b/c@cam/user=x&password=y&channel=1") == "rtsp://***"


def test_a_camera_is_asked_for_its_size_and_a_missing_one_is_named(monkeypatch, portrait):
    import cv2

    asked = {}

    class Capture:
        def __init__(self, index):
            self.isOpened, self.set, self.release = (
                lambda: index == 1,
                asked.__setitem__,
                lambda: asked.update(released=True),
            )

        def read(self):
            time.sleep(0.01)
            return True, portrait

    monkeypatch.setattr(cv2, "VideoCapture", Capture)
    with ddfa_rt.read_video(1, size=(1280, 720), fps=60) as video:
        assert next(video).image is portrait
    assert (asked[cv2.CAP_PROP_FRAME_WIDTH], asked[cv2.CAP_PROP_FPS], asked["released"]) == (1280, 60, True)
    with pytest.raises(OSError, match="camera 0 cannot be opened"):
        ddfa_rt.read_video(0)


@pytest.mark.parametrize(
    "text", ["me:hunter2@cam/live", "rtsp:/me:hunter2@cam", "http://cam/v?pas=a@hunter2", "http://me:hun?ter2@cam"]
)
def test_odd_addresses_are_redacted_too(text):
    assert "ter2" not in redact(text)
    assert "hun" not in redact(text)


def test_a_served_file_with_no_duration_is_read_once_and_whole(tmp_path, sample_frames):
    write_video(tmp_path / "a.h264", sample_frames[:30])
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with ddfa_rt.read_video(f"http://127.0.0.1:{server.server_port}/a.h264") as video:
            assert [frame.index for frame in islice(video, 40)] == list(range(30))
        server.shutdown()


def test_a_bad_frame_in_a_folder_leaves_a_gap_and_a_warning(tmp_path):
    for level, name in enumerate(("0.05", "0.1", "0.15", "0.2")):
        Image.new("L", (8, 8), level).save(tmp_path / f"{name}.png")
    (tmp_path / "0.1.png").write_bytes(b"broken")
    with pytest.warns(UserWarning, match="left out"):
        assert [(frame.index, frame.image[0, 0, 0]) for frame in ddfa_rt.read_video(tmp_path)] == [
            (0, 0),
            (2, 2),
            (3, 3),
        ]


@pytest.mark.parametrize("name", ["a.webp", "a.png"])
def test_an_animated_photo_gives_every_frame(tmp_path, name):
    first, *rest = (Image.new("RGB", (8, 8), (level,) * 3) for level in (0, 100, 200))
    first.save(tmp_path / name, save_all=True, append_images=rest, duration=250)
    assert [frame.time_s for frame in ddfa_rt.read_video(tmp_path / name)] == [0, 0.25, 0.5]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere FFmpeg looks the name up")
def test_a_camera_is_found_by_a_part_of_its_name(tmp_path, monkeypatch):
    for device, name in (("video0", "Integrated Camera"), ("video2", "HD Pro Webcam"), ("video3", "HD Pro Webcam")):
        (tmp_path / device).mkdir()
        (tmp_path / device / "name").write_text(name + "\n")
    monkeypatch.setattr(cameras, "LINUX_CAMERAS", tmp_path)
    assert cameras.camera_address("pro web") == ("/dev/video2", "v4l2")
    with pytest.raises(OSError, match=r"found: Integrated Camera, HD Pro Webcam\)"):
        ddfa_rt.read_video("camera:Brio")


@pytest.mark.parametrize("path", [r"C:\clips\me@2x.mp4", "C:/clips/me@2x.mp4"])
def test_a_windows_path_is_no_login(path):
    assert redact(f"{path} does not exist.") == f"{path} does not exist."
