import csv
import json
from importlib.metadata import version

import numpy as np
import pytest
from posing import posed, written

import ddfa_rt
from ddfa_rt import outputs
from ddfa_rt.outputs import digits


@pytest.fixture
def rows(tmp_path, portrait):
    def write(*faces_by_frame, **options):
        written(outputs.CsvWriter(tmp_path / "a.csv", overwrite=True, **options), portrait, faces_by_frame)
        lines = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
        return [{name: float(value) for name, value in line.items()} for line in lines]

    return write


def test_the_first_releases_columns_keep_their_places(rows, request):
    released = request.path.parents[1] / "batch/format_1/out/clip.mp4.csv"
    columns = released.read_text().splitlines()[0].split(",")
    assert list(rows([])[0])[: len(columns)] == columns


def test_action_units(rows, face):
    (row,) = rows([posed(face, mouthSmile=0.6, browInnerUp=0.1, mouthRollLower=0.6, mouthRollUpper=0.6)])
    assert [row[name] for name in ("AU12_r", "AU12_c", "AU01_r", "AU01_c", "AU28_c", "AU45_c")] == [3, 1, 0.5, 0, 1, 0]
    units = [name for name in row if name.startswith("AU")]
    assert (len(units), units[16:18], units[-3:]) == (35, ["AU45_r", "AU01_c"], ["AU26_c", "AU28_c", "AU45_c"])


def test_the_position_is_openfaces_point_behind_the_nose(rows, face):
    (row,) = rows([posed(face)])
    assert [row[f"pose_T{axis}"] - row[f"{axis.upper()}_30"] for axis in "xz"] == pytest.approx([0, 32], abs=5)


def test_neutral_is_each_persons_own(rows, face, tmp_path, portrait):
    resting = [posed(face, (10, 0, 0), number=0, mouthSmile=0.2), posed(face, shift=(50, 0), number=1, browDown=0.5)]
    frames = [resting, resting, [posed(face, (30, 0, 0), number=0, mouthSmile=0.6), resting[1]]]
    *_, moved, still = rows(*frames, neutral=True)
    assert [moved[name] for name in ("mouthSmileLeft", "AU12_r", "pose_Rx")] == pytest.approx(
        [0.5, 2.5, 0.349], abs=1e-3
    )
    assert [still[name] for name in ("browDownLeft", "AU04_c", "pose_Tx", "pose_Tz")] == [0] * 4
    written(outputs.JsonlWriter(tmp_path / "a.jsonl", neutral=True), portrait, frames)
    last = json.loads((tmp_path / "a.jsonl").read_text().splitlines()[-1])["faces"][0]
    assert (last["action_units"]["AU12"], last["pose"]["pitch_deg"]) == (2.5, -20)


def test_numbers_are_written_as_python_would():
    random = np.random.default_rng(0)
    values = np.concatenate([random.normal(size=500) * 10.0 ** random.integers(-3, 7, 500), [0, 9.9996, 100, -1e-9]])
    places = random.integers(0, 5, len(values)).astype(np.uint8)
    expected = "".join(f",{value:z.{decimals}f}" for value, decimals in zip(values, places, strict=True))
    assert digits.joined(values, places) == expected
    assert (
        digits.joined(np.array([np.nan, -np.inf, 1e300, -9e11]), np.full(4, 4, np.uint8))
        == ",nan,nan,nan,-900000000000.0000"
    )


def test_the_details_say_how_a_table_was_made_and_destroy_no_others(tmp_path, portrait, face, model):
    def write(**options):
        table.unlink(missing_ok=True)
        written(
            outputs.CsvWriter(table, options=options), portrait, [[posed(face, eyeBlink=n == 1)] for n in range(3)], 10
        )

    table = tmp_path / "a.csv"
    for _ in range(2):
        write(camera=ddfa_rt.Camera(fov_deg=70))
    first = json.loads((tmp_path / "a.csv.json").read_text())
    assert (first["version"], first["model"]) == (version("ddfa-rt"), model.digest)
    assert first["options"] == {"camera": {"fov_deg": 70}, "neutral": False}
    assert (first["people"][0]["blinks"], first["events"][0]["start_s"], first["complete"]) == (1, 0.1, True)
    with pytest.warns(UserWarning, match=r"is now a\.csv\.2\.json"):
        write(smoothing=0)
    assert json.loads((tmp_path / "a.csv.2.json").read_text()) == first
    assert len(list(tmp_path.iterdir())) == 3


def test_eye_landmarks_are_numbered_as_openfaces(rows, portrait):
    (tracked,) = ddfa_rt.Tracker(device="cpu").update(portrait)
    face = posed(tracked, shift=(40, 0), eyeLookOutLeft=1)
    (row,) = rows([face])
    points = np.array([[row[f"eye_lmk_{axis}_{number}"] for axis in "xyXYZ"] for number in range(56)])
    for eye, first_landmark, (x, y, radius) in zip(points.reshape(2, 28, 5), (36, 42), face.irises[::-1], strict=True):
        assert eye[8:20:2, :2] == pytest.approx(face.landmarks_2d[first_landmark : first_landmark + 6], abs=0.01)
        assert eye[11, 1] < eye[8, 1] < eye[17, 1]
        assert eye[10, 0] < eye[11, 0] < eye[12, 0]
        left_top_right_bottom = radius * np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])
        assert eye[0:8:2, :2] - (x, y) == pytest.approx(left_top_right_bottom, abs=0.2)
        assert eye[27:20:-2, :2] - (x, y) == pytest.approx(0.4 * left_top_right_bottom, abs=0.2)
    projected = np.column_stack([points[:, 2:], np.ones(56)]) @ face.camera.projection_matrix().T
    assert projected[:, :2] / projected[:, 2:] == pytest.approx(points[:, :2], abs=0.6)


def test_each_part_has_its_visibility(rows, face):
    (row,) = rows([posed(face, hidden=np.r_[42:48, 48:58])])
    assert [row[f"{part}_visibility"] for part in ("left_eye", "right_eye", "mouth")] == [0.1, 1, 0.55]


def test_someone_who_returns_is_one_person_with_one_rest(rows, face):
    first, again = posed(face, number=0, mouthSmile=0.2), posed(face, number=5, person=0, mouthSmile=0.6)
    *_, empty, row = rows([first], [first], [], [again], neutral=True)
    assert (empty["person"], row["face_id"], row["person"], row["mouthSmileLeft"]) == (-1, 5, 0, 0.5)
