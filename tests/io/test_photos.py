"""Photos as cameras and phones save them."""

from ddfa_rt.io.photos import photos_under


def test_photos_are_found_at_any_depth_in_the_order_of_their_numbers(tmp_path):
    wanted = ["2.MPO", "10.HEIC", "day2/a.jpg", "day2/b.jpg/c.png", "day10/a.jpg"]
    for name in [*wanted, "notes.txt", "._2.MPO", ".thumbnails/a.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "day2/loop").symlink_to(tmp_path)
    assert photos_under(tmp_path) == [tmp_path / name for name in wanted]
