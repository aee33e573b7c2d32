from fractions import Fraction

import av
import numpy as np
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from ddfa_rt.base import geometry

WILD = st.floats(width=32) | st.floats(-300, 300, width=32)


def seeded(examples):
    return settings(max_examples=examples, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


def gap(first, second):
    """The mean distance between two sets of landmarks, as a share of the second's size."""
    first, second = (getattr(points, "landmarks", points)[:, :2] for points in (first, second))
    return np.linalg.norm(first - second, axis=1).mean() / geometry.box_size(geometry.bounding_box(second))


def write_video(path, images, *, codec="libx264", pixels="yuv420p", times_ms=None, prepare=None, **options):
    with av.open(f"file:{path}", "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.height, encoder.width = images[0].shape[:2]
        encoder.pix_fmt, encoder.bit_rate = pixels, 2_000_000
        if times_ms:
            encoder.time_base = Fraction(1, 1000)
        if prepare:
            prepare(container, stream)
        for index, image in enumerate(images):
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            picture.pts, picture.time_base = (
                (times_ms[index], Fraction(1, 1000)) if times_ms else (index, Fraction(1, 25))
            )
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return path


def tone(seconds, layout="mono"):
    """A `prepare` for `write_video` that adds sound."""

    def add(container, _):
        stream = container.add_stream("aac", 44100, layout=layout)
        wave = 0.5 * np.sin(np.arange(round(44100 * seconds), dtype=np.float32) * (2 * np.pi * 440 / 44100))
        sound = av.AudioFrame.from_ndarray(wave[None], "fltp", "mono")
        sound.sample_rate, sound.pts = 44100, 0
        container.mux([*stream.encode(sound), *stream.encode(None)])

    return add
