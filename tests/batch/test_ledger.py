"""What `batch` does about a table that is already there. The workers run in this process."""

import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from helpers import write_video

from ddfa_rt.batch.job import run_job
from ddfa_rt.batch.task import track_file
from ddfa_rt.cli.options import fitting_settings, tracker_settings

FORMAT_1 = Path(__file__).parent / "format_1"  # Written by 7e5f13d, with default options.


@pytest.fixture
def batch(tmp_path):
    def run(*, overwrite=False, defaults=(), meanwhile=lambda: None, **chosen):
        def workers(tasks, _):
            for task in tasks:
                meanwhile()
                yield task, track_file(task)

        usual = tracker_settings() | fitting_settings(device="cpu") | dict(defaults)
        folders = tmp_path / "in", tmp_path / "out"
        return run_job(*folders, usual | chosen, usual, workers, threading.Event(), overwrite=overwrite)

    return run


@pytest.fixture
def clip(tmp_path, sample_frames):
    (tmp_path / "in").mkdir()
    return write_video(tmp_path / "in/clip.avi", sample_frames[:2], codec="rawvideo")


@pytest.fixture
def table(tmp_path, batch, clip):
    assert batch().tracked == 1
    return tmp_path / "out/clip.avi.csv"


@pytest.mark.parametrize(("frames", "same_time"), [(3, False), (2, False), (2, True)])
def test_the_next_cards_video_does_not_replace_a_table(batch, clip, table, sample_frames, frames, same_time):
    first, status = table.read_bytes(), clip.stat()
    write_video(clip, sample_frames[20 : 20 + frames], codec="rawvideo")
    os.utime(clip, (0, status.st_mtime if same_time else 1000))
    assert (clip.stat().st_size == status.st_size) == (frames == 2)
    report = batch()
    assert (report.tracked, report.done_before, table.read_bytes()) == (0, 0, first)
    assert "is of another video" in report.troubles[Path("clip.avi")]
    assert batch(overwrite=True).tracked == 1
    assert table.read_bytes() != first


def test_a_copied_video_keeps_its_table_and_the_edits_to_it(batch, clip, table):
    table.write_text("my own edit")
    os.utime(clip, (0, 1000))
    assert (batch().troubles, batch().done_before, table.read_text()) == ({}, 1, "my own edit")


def test_other_options_or_a_model_of_ones_own_replace_no_table(batch, table, tmp_path, model):
    first, mine = table.read_bytes(), shutil.copytree(model.path, tmp_path / "mine")
    assert batch(model=mine).done_before == 1
    (mine / "model.json").write_bytes((model.path / "model.json").read_bytes() + b" ")
    for name, value in (("model", mine), ("smoothing", 0.0)):
        assert f"made with other options ({name})." in batch(**{name: value}).troubles[Path("clip.avi")]
    assert table.read_bytes() == first
    assert batch(model=mine, overwrite=True).tracked == 1
    assert "made with other options (model)." in batch().troubles[Path("clip.avi")]


def test_a_releases_new_default_leaves_a_table_done(batch, table):
    report = batch(defaults={"smoothing": 2.0})
    assert (report.done_before, report.outdated, report.troubles) == (1, 1, {})


def test_a_file_that_appears_during_the_job_is_kept(batch, clip, tmp_path):
    table = tmp_path / "out/clip.avi.csv"
    assert batch(meanwhile=lambda: table.write_text("mine")).troubles
    assert table.read_text() == "mine"


def test_a_video_with_the_longest_name_gets_a_table(batch, clip):
    clip.rename(clip.with_name("я" * 125 + ".avi"))
    assert (batch().tracked, batch().done_before) == (1, 1)


def test_a_table_with_a_record_of_format_1_counts_as_done(batch, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    record, table = tmp_path / "out/.ddfa-rt/records/clip.mp4", tmp_path / "out/clip.mp4.csv"
    os.utime(tmp_path / "in/clip.mp4", (0, json.loads(record.read_bytes())["origin"]["changed_s"]))
    for chosen in ({}, {"max_faces": 8}):
        report = batch(**chosen)
        assert (report.tracked, report.done_before, report.outdated, report.troubles) == (0, 1, 1, {})
    assert batch(smoothing=0.0).troubles
    assert table.read_bytes() == (FORMAT_1 / "out/clip.mp4.csv").read_bytes()
    assert (batch(overwrite=True).tracked, batch().outdated) == (1, 0)


def test_each_table_has_its_details_beside_it(batch, clip, tmp_path):
    batch(neutral=True)
    details = json.loads((tmp_path / "out/clip.avi.csv.json").read_text())
    assert (details["options"]["neutral"], details["frames"], len(details["people"])) == (True, 2, 1)
