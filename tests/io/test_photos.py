"""Photos as cameras and phones save them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

import ddfa_rt
from ddfa_rt.io.photos import photos_under

pytestmark = pytest.mark.filterwarnings("error")


def test_photos_are_found_at_any_depth_in_the_order_of_their_numbers(tmp_path):
    wanted = ["2.MPO", "10.HEIC", "day2/a.jpg", "day2/b.jpg/c.png", "day10/a.jpg"]
    for name in [*wanted, "notes.txt", "._2.MPO", ".thumbnails/a.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day2/loop").symlink_to(tmp_path)
    assert photos_under(tmp_path) == [tmp_path / name for name in wanted]


def test_a_folder_passes_nothing_over_in_silence(tmp_path):
    for level, name in enumerate(("100/1.png", "100/2.png", "101/1.png")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (8, 8), level).save(tmp_path / name)
    assert [frame.image[0, 0, 0] for frame in ddfa_rt.read_video(tmp_path)] == [0, 1, 2]
    (tmp_path / "101/2.CR2").touch()
    with pytest.warns(UserWarning, match=r"1 file of another kind \(\.cr2\)"):
        assert len(photos_under(tmp_path)) == 3
    photo = Image.new("RGB", (8, 8))
    photo.save(tmp_path / "1.MPO", save_all=True, append_images=[photo])
    with pytest.warns(UserWarning, match=r"3 photos in subfolders \(100, 101\)"):
        assert len(list(ddfa_rt.read_video(tmp_path))) == 1


@pytest.mark.parametrize("settings", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixels(tmp_path, portrait, settings):
    Image.fromarray(portrait).save(path := tmp_path / "a.jpg", **settings)
    data, whole = path.read_bytes(), ddfa_rt.read_image(path)
    for missing in (1, 2):
        path.write_bytes(data[:-missing])
        assert np.array_equal(ddfa_rt.read_image(path), whole)
    restart = data.rfind(b"\xff\xd3") if "restart_marker_rows" in settings else -100
    for end in (len(data) * 9 // 10, restart, restart + 2):
        path.write_bytes(data[:end])
        with pytest.raises(ValueError, match=r"a\.jpg cannot be read.*truncated"):
            ddfa_rt.read_image(path)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif"])
def test_pillows_lower_limit_neither_applies_nor_is_changed(tmp_path, monkeypatch, name):
    Image.new("RGB", (64, 48)).save(tmp_path / name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert ddfa_rt.read_image(tmp_path / name).shape == (48, 64, 3)
    assert Image.MAX_IMAGE_PIXELS == 100


@pytest.mark.parametrize("size", [(20_000, 20_000), (40_000, 10)])
def test_a_photo_over_the_limits_is_named_before_it_is_decoded(tmp_path, size):
    (tmp_path / "huge.pgm").write_bytes(b"P5 %d %d 255 " % size)
    with pytest.raises(ValueError, match=rf"huge\.pgm cannot be read: it has {size[0]:,} x .*300,000,000"):
        ddfa_rt.read_image(tmp_path / "huge.pgm")


def box(kind, *contents):
    return struct.pack(">I4s", 8 + sum(map(len, contents)), kind) + b"".join(contents)


def write_heic(path, image, *transforms):
    """Item 1 is a grid of 2 x 3 tiles of 64 pixels, which overhang the image and are stored last first."""
    height, width = image.shape[:2]
    padded = np.pad(image, ((0, 128 - height), (0, 192 - width), (0, 0)), "edge")
    with av.open(str(path), "w", format="mp4") as container:
        options = {"x265-params": "keyint=1:qp=10:log-level=none:pools=none", "preset": "ultrafast"}
        stream = container.add_stream("libx265", Fraction(1), options, width=64, height=64)
        for tile in padded.reshape(2, 64, 3, 64, 3).swapaxes(1, 2).reshape(6, 64, 64, 3)[::-1]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(tile, "bgr24")))
        container.mux(stream.encode(None))
    with av.open(str(path)) as container:
        setup = container.streams.video[0].codec_context.extradata
        tiles = [bytes(packet) for packet in container.demux() if packet.size]
    items, full = [struct.pack(">4B2H", 0, 0, 1, 2, width, height), *tiles], bytes(4)
    sizes = [box(b"ispe", full, struct.pack(">2I", *size)) for size in ((64, 64), (width, height))]
    of_the_grid = bytes([0, 1, 1 + len(transforms), *range(3, 4 + len(transforms))])
    of_the_tiles = [bytes([0, item, 2, 0x81, 2]) for item in range(2, 8)]
    starts = 32 + np.cumsum([0, *map(len, items)])
    places = [struct.pack(">3H2I", 1 + n, 0, 1, starts[n], len(item)) for n, item in enumerate(items)]
    kinds = [box(b"infe", struct.pack(">B3x2H4sx", 2, 1 + n, 0, b"hvc1" if n else b"grid")) for n in range(7)]
    properties = box(b"ipco", box(b"hvcC", setup), *sizes, *transforms)
    meta = [
        box(b"hdlr", bytes(8), b"pict", bytes(13)),
        box(b"pitm", full, b"\0\1"),
        box(b"iloc", full, b"\x44\0\0\7", *places),
        box(b"iinf", full, b"\0\7", *kinds),
        box(b"iprp", properties, box(b"ipma", full, b"\0\0\0\7", of_the_grid, *of_the_tiles)),
        box(b"iref", full, box(b"dimg", struct.pack(">8H", 1, 6, *range(7, 1, -1)))),
    ]
    path.write_bytes(box(b"ftyp", b"heic", full, b"mif1heic") + box(b"mdat", *items) + box(b"meta", full, *meta))
    return path


@pytest.mark.parametrize(
    ("transforms", "shown"),
    [
        ([], lambda image: image),
        ([box(b"irot", b"\3")], lambda image: np.rot90(image, -1)),
        ([box(b"irot", b"\1"), box(b"imir", b"\1")], lambda image: np.fliplr(np.rot90(image))),
        ([box(b"clap", struct.pack(">8i", 100, 1, 80, 1, -25, 1, 10, 2))], lambda image: image[15:95, :100]),
    ],
)
def test_a_heic_is_put_together_from_its_tiles_and_stood_upright(tmp_path, portrait, transforms, shown):
    image = portrait[60:160, 80:230]
    photo = ddfa_rt.read_image(write_heic(tmp_path / "renamed.jpg", image, *transforms))
    assert np.abs(photo.astype(int) - shown(image)).mean() < 4


def test_a_heic_cut_short_is_named(tmp_path, portrait):
    data = write_heic(tmp_path / "a.heic", portrait[:100, :150]).read_bytes()
    for end in (len(data) // 2, len(data) - 60):
        (tmp_path / "a.heic").write_bytes(data[:end])
        with pytest.raises(ValueError, match=r"a\.heic cannot be read: .*cut short or damaged"):
            ddfa_rt.read_image(tmp_path / "a.heic")


def test_a_real_tiled_heic(data, aligner):
    (face,) = aligner.align(ddfa_rt.read_image(data / "eval/faults/tiled.heic"))
    assert abs(face.pose.roll_deg) < 15
