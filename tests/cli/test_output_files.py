"""What the commands call their files, and which they leave alone."""

import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import trimesh
from helpers import write_video
from PIL import Image

import ddfa_rt
from ddfa_rt.cli import SAMPLE


@pytest.fixture
def photos(tmp_path, portrait):
    def save(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(portrait[..., ::-1]).save(tmp_path / name, "JPEG")

    return save


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_long_names_in_any_script_get_textured_meshes(run, photos):
    photos("in/" + "я" * 70 + ".jpg", "in/" + "я" * 124 + "1.jpg", "in/" + "я" * 124 + "2.jpg")
    assert run("align", "in", "--obj", "out", "-o", "out") == 0
    assert len(files("out")) == 12
    assert [trimesh.load(path).visual.material.image.size for path in Path("out").glob("*.obj")] == [(512, 512)] * 3


def test_outputs_mirror_the_photos_folders(run, photos):
    photos("card/a/IMG_0001.JPG", "card/b/IMG_0001.JPG", "other/x.jpg")
    assert run("align", "card/a", "card/b", "-o", "two") == run("align", "card", "-o", "deep") == 0
    assert files("two") == files("deep") == ["a/IMG_0001.JPG.png", "b/IMG_0001.JPG.png"]
    assert run("align", "card/a", "other", "other/x.jpg", "-o", "flat") == 0
    assert files("flat") == ["IMG_0001.JPG.png", "x.jpg.png"]


@pytest.mark.parametrize("folder", ["out_v1.2/", "out_v1.2", "out.final/", "out.png/"])
def test_a_folders_name_may_have_a_dot(run, photos, folder):
    photos("a.jpg")
    assert (run("align", "a.jpg", "-o", folder), files(folder)) == (0, ["a.jpg.png"])


def test_an_earlier_runs_overlays_are_not_taken_for_photos(run, photos):
    photos("a.jpg")
    assert run("align", ".", "-o", "out") == run("align", ".", "-o", "out", "--overwrite") == 0
    assert files("out") == ["a.jpg.png"]


def test_a_mesh_that_may_not_be_saved_costs_only_its_photo(run, photos, portrait, capsys):
    photos("in/b.jpg")
    Image.fromarray(portrait[:, [*range(320)] * 2, ::-1]).save("in/a.png")
    Path("a.png-1.obj.mtl").write_text("mine")
    assert run("align", "in", "--obj", ".") == 1
    assert "a.png-1.obj.mtl exists" in capsys.readouterr().err
    assert (Path("a.png-1.obj.mtl").read_text(), Path("b.jpg.obj").exists()) == ("mine", True)


@pytest.mark.parametrize(("command", "method"), [("track", "Tracker.update"), ("align", "Aligner.align")])
def test_ctrl_c_replaces_no_table(run, photos, monkeypatch, command, method):
    def interrupt(*_):
        signal.raise_signal(signal.SIGINT)
        return []

    photos("in/1.jpg", "in/2.jpg")
    Path("full.csv").write_text("whole")
    monkeypatch.setattr(getattr(ddfa_rt, method.split(".")[0]), method.split(".")[1], interrupt)
    with pytest.warns(UserWarning, match="full.csv is left as it was"):
        assert run(command, "in", "--csv", "full.csv", "--overwrite") == 130
    assert (Path("full.csv").read_text(), Path("full.2.csv").read_text().count("\n")) == ("whole", 2)


def test_a_reader_that_stops_replaces_no_table(tmp_path):
    (tmp_path / "full.csv").write_text("whole")
    line = [sys.executable, "-m", "ddfa_rt", "track", SAMPLE, "--csv", "full.csv", "--jsonl", "-", "--overwrite"]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        process.stdout.close()
        errors = process.stderr.read()
    assert (process.returncode, (tmp_path / "full.csv").read_text()) == (141, "whole")
    assert "full.2.csv" in errors


def test_one_outputs_lost_name_does_not_cost_the_others_theirs(run, monkeypatch, sample_frames):
    monkeypatch.setattr(ddfa_rt.Tracker, "update", lambda *_: Path("a.jsonl").touch() or [])
    with pytest.raises(FileExistsError, match=r"ours is .*a\.2\.jsonl"):
        run("track", write_video("in.mp4", sample_frames[:2]), "--csv", "a.csv", "--jsonl", "a.jsonl")
    assert Path("a.csv").read_text().count("\n") == 3


def test_track_writes_a_studys_files_and_a_calibration_that_it_can_use(run, sample_frames, capsys):
    clip = write_video("in.mp4", sample_frames[:3])
    assert (
        run("track", clip, "--csv", "a.csv", "--events", "e.csv", "--people", "p.csv", "--save-calibration", "me") == 0
    )
    assert "person 0: seen for 0.1 s, PERCLOS 0.0%" in capsys.readouterr().err
    assert files(".") == ["a.csv", "a.csv.json", "e.csv", "in.mp4", "me", "p.csv"]
    assert json.loads(Path("a.csv.json").read_text())["options"]["max_faces"] == 1024
    with pytest.raises(ValueError, match="two outputs"):
        run("track", clip, "--csv", "b", "--jsonl", "b.json")
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(5)
        assert (
            run("track", clip, "--vmc", receiver.getsockname()[1], "--calibration", "me", "--shapes", "perfect-sync")
            == 0
        )
        assert b"BrowInnerUp" in receiver.recv(1500)


def test_head_puts_the_skull_in_a_mesh_and_needs_one(run, photos, face):
    photos("a.jpg")
    with pytest.raises(ValueError, match="--obj"):
        run("align", "a.jpg", "--head")
    assert run("align", "a.jpg", "--head", "--ply", "a.ply") == 0
    assert len(trimesh.load("a.ply", process=False).faces) == len(face.head.triangles)
