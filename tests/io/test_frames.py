"""What a `Frame` shows, and what of it is tracked."""

import pickle

import av
import numpy as np
import pytest
from helpers import write_video

import ddfa_rt
from ddfa_rt.outputs import OverlayWriter


def tracked(frame):
    return [face.landmarks.tolist() for face in ddfa_rt.Tracker(device="cpu").update(frame)]


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
def test_looking_at_a_frame_or_copying_it_changes_nothing(tmp_path, portrait, pixels):
    path = write_video(tmp_path / "a.mp4", [portrait], pixels=pixels)
    unseen, seen = (next(ddfa_rt.read_video(path)) for _ in range(2))
    assert seen.image.shape == portrait.shape
    copy = pickle.loads(pickle.dumps(seen))
    assert np.array_equal(copy.image, seen.image)
    assert tracked(seen) == tracked(copy) == tracked(unseen) != []


@pytest.mark.parametrize("change", [np.zeros_like, np.flipud, np.fliplr])
def test_a_frame_that_was_drawn_on_is_tracked_as_it_now_looks(tmp_path, portrait, change):
    frame = next(ddfa_rt.read_video(write_video(tmp_path / "a.mp4", [portrait])))
    frame.image[:] = change(frame.image.copy())
    assert tracked(frame) == tracked(pickle.loads(pickle.dumps(frame))) == tracked(frame.image)


@pytest.mark.parametrize("pixels", ["yuv420p", "nv12", "yuyv422", "uyvy422", "yuv420p10le", "yuv444p12le"])
def test_decoded_frames_are_tracked_on_their_luma(portrait, pixels):
    planar = av.VideoFrame.from_ndarray(portrait[:, :300].copy(), "bgr24").reformat(format="yuv420p")
    luma = ddfa_rt.Frame(planar.reformat(format=pixels), 0, 0).for_tracking()
    assert np.array_equal(luma, planar.to_ndarray()[:320])


def test_eight_bit_luma_is_not_copied():
    picture = av.VideoFrame(64, 48, "yuv420p")
    assert ddfa_rt.Frame(picture, 0, 0).for_tracking().ctypes.data == picture.planes[0].buffer_ptr


def hdr_signal(bgr, curve):
    """An ordinary picture as BT.2408 places it in HDR, with white at 203 nits: Y, Cb and Cr in 10 bits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    nits, weights = 203 * (bgr[..., ::-1] / 255) ** 2.4 @ to_bt2020.T, np.array([0.2627, 0.678, 0.0593])
    if curve == "pq":
        power = (nits / 10_000) ** (2610 / 16384)
        signal = ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)
    else:
        scene = nits / 1000 / (nits @ weights / 1000)[..., None] ** (1 / 6)
        signal = np.where(
            scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log(np.abs(12 * scene - 0.28466892)) + 0.55991073
        )
    luma = signal @ weights
    blue, red = (signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746
    return np.round([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red]).astype("<u2")


@pytest.mark.parametrize(("curve", "number"), [("pq", 16), ("hlg", 18)])
def test_hdr_video_and_its_overlay_have_the_scenes_colours(tmp_path, curve, number):
    colours = np.array([(20, 20, 20), (128, 128, 128), (120, 150, 200), (40, 40, 200), (60, 180, 60)], float)
    highlights = np.array([(255,) * 3, (330,) * 3, (450,) * 3])
    patches = np.concatenate([colours, highlights])[None].repeat(16, 0).repeat(16, 1)
    with av.open(str(tmp_path / "hdr.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"qp": "0"}, width=128, height=16, pix_fmt="yuv444p10le")
        codec = stream.codec_context
        codec.color_trc, codec.color_primaries, codec.colorspace = number, 9, 9
        picture = av.VideoFrame(128, 16, "yuv444p10le")
        for plane, values in zip(picture.planes, hdr_signal(patches, curve), strict=True):
            np.ndarray(values.shape, "<u2", plane, strides=(plane.line_size, 2))[:] = values
        container.mux([*stream.encode(picture), *stream.encode(None)])
    with OverlayWriter(tmp_path / "out.mp4") as overlay:
        overlay.write(next(ddfa_rt.read_video(tmp_path / "hdr.mp4")), [])
    for name, tolerance in (("hdr.mp4", 4), ("out.mp4", 8)):
        shown = next(ddfa_rt.read_video(tmp_path / name)).image[8, 8::16]
        assert shown[:5] == pytest.approx(colours, abs=tolerance)
        assert 230 < shown[5, 1] < shown[6, 1] < shown[7, 1]
