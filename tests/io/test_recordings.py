"""Files with several streams, files that were joined or copied, and their overlays."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from helpers import tone, write_video

import ddfa_rt
from ddfa_rt.io.decoding import DamagedVideoWarning
from ddfa_rt.outputs import OverlayWriter

pytestmark = pytest.mark.filterwarnings("error")


def add_pictures(stream, count, rate=25, start_s=0, shape=(48, 64)):
    stream.codec_context.height, stream.codec_context.width = shape
    packets = []
    for index in range(count):
        picture = av.VideoFrame.from_ndarray(np.full((*shape, 3), 100 + index, np.uint8), "bgr24")
        picture.pts, picture.time_base = start_s * rate + index, Fraction(1, rate)
        packets += stream.encode(picture)
    return packets + stream.encode(None)


def add_beep(stream, at_s, seconds=2, start_s=0):
    wave = np.zeros((1, round(48000 * seconds)), np.float32)
    wave[0, round(48000 * at_s) :][:4800] = 0.5 * np.sin(np.arange(4800) / 8)
    sound = av.AudioFrame.from_ndarray(wave, "fltp", "mono")
    sound.sample_rate, sound.pts, sound.time_base = 48000, 48000 * start_s, Fraction(1, 48000)
    return stream.encode(sound) + stream.encode(None)


def part(path, rate=25, start_s=1, sound_s=2, shape=(48, 64), aspect=1, turn=0):
    """Two seconds of MPEG-TS, with a beep half a second in."""
    with av.open(str(path), "w", format="mpegts") as container:
        video = container.add_stream("libx264", rate, {"g": "20"})
        video.codec_context.sample_aspect_ratio = Fraction(aspect)
        sound = container.add_stream("aac", 48000, layout="mono")
        packets = add_pictures(video, 2 * rate, rate, start_s, shape)
        if turn:  # A display orientation message, before the first picture alone.
            message = bytes([0, 0, 1, 6, 47, 3]) + (turn * 65536 // 360 << 5 | 0b01001).to_bytes(3) + b"\x80"
            first = av.Packet(bytes(packets[0]).replace(b"\0\0\1\x65", message + b"\0\0\1\x65", 1))
            for name in ("stream", "pts", "dts", "time_base", "is_keyframe"):
                setattr(first, name, getattr(packets[0], name))
            packets[0] = first
        packets += add_beep(sound, 0.5, sound_s, start_s) if sound_s else []
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path.read_bytes()


def joined(folder, *parts):
    (path := folder / "joined.ts").write_bytes(b"".join(part(folder / "part.ts", **settings) for settings in parts))
    return path


def overlay_of(path):
    with ddfa_rt.read_video(path) as video, OverlayWriter(path.with_name("out.mp4"), sound_from=path) as overlay:
        for frame in video:
            overlay.write(frame, [])
    return path.with_name("out.mp4")


def beeps_s(path):
    """As heard by a player that plays the samples one after another."""
    with av.open(str(path)) as container:
        sounds = list(container.decode(audio=0))
    loud = np.flatnonzero(np.abs(np.concatenate([sound.to_ndarray()[0] for sound in sounds])) > 0.1) / 48000
    return sounds[0].time + loud[np.diff(loud, prepend=-1) > 0.2]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_the_default_picture_and_sound_are_taken(tmp_path, name):
    with av.open(str(tmp_path / name), "w") as container:
        videos = [container.add_stream("libx264", 25) for _ in range(2)]
        sounds = [container.add_stream("aac", 48000, layout="mono") for _ in range(2)]
        videos[1].disposition = sounds[1].disposition = Disposition.default
        packets = add_pictures(videos[0], 25, shape=(96, 96)) + add_pictures(videos[1], 25)
        container.mux(packets + add_beep(sounds[0], 0.2, 1) + add_beep(sounds[1], 0.7, 1))
    assert next(ddfa_rt.read_video(tmp_path / name)).image.shape == (48, 64, 3)
    assert beeps_s(overlay_of(tmp_path / name)) == pytest.approx([0.7], abs=0.05)


@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
@pytest.mark.parametrize(("pictures", "frames"), [(1, 10), (40, 40)])
def test_a_cover_is_passed_over_but_motion_jpeg_is_not(tmp_path, name, pictures, frames):
    with av.open(str(tmp_path / name), "w") as container:
        jpeg, video = container.add_stream("mjpeg", 25, pix_fmt="yuvj420p"), container.add_stream("libx264", 25)
        jpeg.disposition = Disposition.default
        container.mux(add_pictures(jpeg, pictures) + add_pictures(video, 10))
    assert len(list(ddfa_rt.read_video(tmp_path / name))) == frames


@pytest.mark.parametrize(
    ("first", "second"),
    [({}, {}), ({}, {"rate": 50}), ({"rate": 50}, {}), ({}, {"start_s": 3600}), ({"start_s": 3600}, {})],
)
def test_joined_broadcasts_run_on_and_keep_their_sound_in_step(tmp_path, first, second):
    path = joined(tmp_path, first, second)
    times = np.array([frame.time_s for frame in ddfa_rt.read_video(path)])
    wanted = [np.arange(0, 2, 1 / settings.get("rate", 25)) for settings in (first, second)]
    assert times - times[0] == pytest.approx([*wanted[0], *(wanted[1] + 2)], abs=1e-3)
    assert beeps_s(overlay_of(path)) - times[0] == pytest.approx([0.5, 2.5], abs=0.025)


@pytest.mark.parametrize(("sound_s", "wanted"), [(0, [0.5, 4.5]), (1, [0.5, 2.5, 4.5]), (2.4, [0.5, 2.5, 4.5])])
def test_a_part_with_less_or_more_sound_shifts_no_other(tmp_path, sound_s, wanted):
    path = joined(tmp_path, {}, {"sound_s": sound_s}, {})
    assert beeps_s(overlay_of(path)) - next(ddfa_rt.read_video(path)).time_s == pytest.approx(wanted, abs=0.025)


@pytest.mark.parametrize(("change", "shape"), [({"aspect": 2}, (48, 128)), ({"turn": 90}, (64, 48))])
def test_pixel_aspect_and_orientation_change_at_the_join(tmp_path, change, shape):
    frames = ddfa_rt.read_video(joined(tmp_path, {}, change, {}))
    assert [frame.image.shape[:2] for frame in frames] == [(48, 64)] * 50 + [shape] * 50 + [(48, 64)] * 50


@pytest.mark.parametrize(("name", "sound"), [("a.mkv", None), ("a.ts", tone(13))])
def test_a_real_pause_is_no_join(tmp_path, name, sound):
    times_ms = [0, 40, 80, 12_000, 12_040]
    images = [np.zeros((16, 16, 3), np.uint8)] * 5
    path = write_video(tmp_path / name, images, times_ms=times_ms, prepare=sound)
    times = np.array([frame.time_s for frame in ddfa_rt.read_video(path)])
    assert 1000 * (times - times[0]) == pytest.approx(times_ms)


def test_the_overlay_puts_bars_beside_a_part_of_another_shape(tmp_path):
    *_, last = ddfa_rt.read_video(overlay_of(joined(tmp_path, {}, {"shape": (64, 48)})))
    assert (last.image[24, :, 1] > 70).tolist() == [False] * 14 + [True] * 36 + [False] * 14


@pytest.mark.parametrize(("shape", "encoded"), [((50, 20_000), (40, 16_384)), ((20_000, 50), (16_384, 40))])
def test_the_overlay_scales_down_what_h264_cannot_hold(tmp_path, shape, encoded):
    with OverlayWriter(tmp_path / "out.mp4") as overlay:
        overlay.write(ddfa_rt.Frame(np.full(shape, 99, np.uint8), 0, 0), [])
    (frame,) = ddfa_rt.read_video(tmp_path / "out.mp4")
    assert (frame.image.shape[:2], frame.image.mean()) == (encoded, pytest.approx(99, abs=3))


def test_h264_copied_into_avi_is_whole_and_evenly_timed(tmp_path):
    part(tmp_path / "a.ts", start_s=0, sound_s=0)
    with av.open(str(tmp_path / "a.ts")) as source, av.open(str(tmp_path / "a.avi"), "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.time_base = Fraction(1, 50)  # As FFmpeg's command chooses, with an empty frame after each.
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    video = ddfa_rt.read_video(tmp_path / "a.avi")
    assert [frame.time_s for frame in video] == pytest.approx(np.arange(50) / 25)
    assert video.frame_count == 50


@pytest.mark.parametrize("damaged", [1, 3, 7])
def test_a_broadcast_that_lost_data_still_says_so(tmp_path, sample_frames, damaged):
    data = write_video(tmp_path / "a.ts", sample_frames[:12]).read_bytes()
    with av.open(str(tmp_path / "a.ts")) as container:
        hole = list(container.demux())[damaged].pos + 5 * 188
    (tmp_path / "a.ts").write_bytes(data[:hole] + data[hole + 3 * 188 :])
    with pytest.warns(DamagedVideoWarning):
        list(ddfa_rt.read_video(tmp_path / "a.ts"))


@pytest.mark.parametrize(("kept", "cause"), [(0.6, "cut short before its index"), (0.9, "index"), (0, "is empty")])
def test_an_mp4_cut_before_its_index_is_called_so(tmp_path, kept, cause):
    data = write_video(tmp_path / "a.mp4", [np.zeros((48, 64, 3), np.uint8)]).read_bytes()
    (tmp_path / "a.mp4").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(ValueError, match=rf"a\.mp4 .*{cause}"):
        list(ddfa_rt.read_video(tmp_path / "a.mp4"))
