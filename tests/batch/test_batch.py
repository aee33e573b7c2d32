"""`ddfa-rt batch`, through the command."""

import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from helpers import write_video

import ddfa_rt
from ddfa_rt.batch.cluster import slots
from ddfa_rt.batch.local import worker_devices
from ddfa_rt.batch.task import Task, track_file
from ddfa_rt.batch.videos import find_videos
from ddfa_rt.cli import SAMPLE

BATCH = ("batch", "in", "--out", "out", "--device", "cpu", "--workers", "2")


@pytest.fixture
def videos(tmp_path, sample_frames):
    (tmp_path / "in/day 1/ü").mkdir(parents=True)
    for number, name in enumerate(("clip.mp4", "clip.mkv", "day 1/ü/=take.MOV")):
        write_video(tmp_path / "in" / name, sample_frames[10 * number : 20 * number + 10])
    (tmp_path / "in/notes.txt").write_text("not a video")
    (tmp_path / "in/._clip.mp4").write_text("what macOS leaves")
    return tmp_path / "in"


def tables(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.csv")}


def test_the_tree_is_mirrored_and_a_second_run_does_only_what_changed(command, videos, tmp_path):
    first, out = command(*BATCH), tmp_path / "out"
    assert first.returncode == 0, first.stderr
    assert "1 other files left out (.txt)" in first.stderr
    made = tables(out)
    assert {name: table.count(b"\n") - 1 for name, table in made.items()} == {
        "clip.mp4.csv": 10,
        "clip.mkv.csv": 20,
        "day 1/ü/=take.MOV.csv": 30,
    }
    assert command("track", "in/clip.mkv", "--csv", "-", "--device", "cpu").stdout.encode() == made["clip.mkv.csv"]

    (out / "clip.mkv.csv").unlink()
    shutil.copy(SAMPLE, videos / "clip.mp4")
    assert "2 tracked, 1 done before" in command(*BATCH, "--overwrite").stderr
    assert tables(out)["clip.mp4.csv"].count(b"\n") == 121

    (out / "clip.mkv.csv").write_text("my own edit")
    other_options = command(*BATCH, "--smoothing", "0")
    assert (other_options.returncode, (out / "clip.mkv.csv").read_text()) == (1, "my own edit")
    assert "0 tracked, 0 done before" in other_options.stderr
    assert "'clip.mkv': " in other_options.stderr
    assert "3 tracked, 0 done before" in command(*BATCH, "--smoothing", "0", "--overwrite").stderr


def test_another_folders_video_of_the_same_name_does_not_replace_a_table(command, videos, tmp_path):
    command(*BATCH)
    made = tables(tmp_path / "out")
    videos.rename(tmp_path / "moved")
    (tmp_path / "card").mkdir()
    shutil.copy(SAMPLE, tmp_path / "card/clip.mp4")
    result = command("batch", "card", *BATCH[2:])
    assert (result.returncode, tables(tmp_path / "out")) == (1, made)
    assert "is of another video" in result.stderr
    (tmp_path / "out/clip.mkv.csv").write_text("")
    assert "1 tracked, 2 done before" in command("batch", "moved", *BATCH[2:], "--overwrite").stderr
    assert tables(tmp_path / "out") == made


def test_a_read_that_fails_once_makes_no_short_table(videos, tmp_path, model, monkeypatch):
    (tmp_path / "short.mkv").write_bytes((videos / "clip.mkv").read_bytes()[:-30_000])
    reads, read_video = [videos / "clip.mkv", tmp_path / "short.mkv"], ddfa_rt.read_video
    monkeypatch.setattr(ddfa_rt, "read_video", lambda _, **options: read_video(reads.pop(), **options))
    outcome = track_file(Task(videos / "clip.mkv", tmp_path / "draft", {"device": "cpu"}, model.digest))
    assert outcome == (0, "Reading it failed partway, though not every time.")


def test_a_link_upwards_brings_in_no_other_folder(videos, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "outside.mp4")
    (videos / "up").symlink_to("..")
    assert len(find_videos(videos)[0]) == 3


def test_a_broken_file_costs_only_itself(command, videos, tmp_path):
    (videos / "broken.mp4").write_bytes(b"nonsense")
    (videos / "short.mkv").write_bytes((videos / "clip.mkv").read_bytes()[:-30_000])
    for done in ("4 tracked", "4 done before"):
        result = command(*BATCH)
        assert result.returncode == 1
        assert done in result.stderr
        assert "'broken.mp4': It cannot be opened" in result.stderr
        assert "'short.mkv': It is cut short" in result.stderr
    assert len(tables(tmp_path / "out")) == 4


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("victim", ["worker", "job", "ctrl-c"])
def test_a_killed_job_resumes_with_nothing_lost_or_doubled(command, tmp_path, victim):
    (tmp_path / "in").mkdir()
    for number in range(12):
        shutil.copy(SAMPLE, tmp_path / f"in/{number}.mp4")
    line = [sys.executable, "-m", "ddfa_rt", *BATCH]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as job:
        while not list(tmp_path.glob("out/*.csv")):
            assert job.poll() is None
            time.sleep(0.01)
        workers = [child for child in psutil.Process(job.pid).children() if "spawn_main" in str(child.cmdline())]
        if victim == "ctrl-c":
            os.killpg(job.pid, signal.SIGINT)
        else:
            (workers[0] if victim == "worker" else job).kill()
        errors = job.communicate(timeout=120)[1]  # Ends only once the workers, which share the pipe, have.
    assert job.returncode == {"worker": 1, "job": -9, "ctrl-c": 130}[victim]
    assert errors.count("Its worker died") == (victim == "worker")
    kept = len(tables(tmp_path / "out"))
    assert kept == 11 if victim == "worker" else 0 < kept < 12

    assert f"{12 - kept} tracked, {kept} done before" in command(*BATCH).stderr
    made = list(tables(tmp_path / "out").values())
    assert (len(made), len(set(made)), made[0].count(b"\n")) == (12, 1, 121)
    assert not list(tmp_path.rglob("*.partial"))


CLUSTER = """
import sys
from ray.cluster_utils import Cluster

cluster = Cluster()
for _ in range(2):
    cluster.add_node(num_cpus=1, object_store_memory=80 << 20, include_dashboard=False)
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
"""


def test_a_two_node_ray_cluster_makes_the_same_tables(command, videos, tmp_path):
    pytest.importorskip("ray")
    # Without this file a head node asks cloud metadata services where it is. The cluster setting keeps to loopback.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    settings = {"HOME": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    environment, line = os.environ | settings, [sys.executable, "-c", CLUSTER]
    (videos / "broken.mp4").write_bytes(b"nonsense")
    with subprocess.Popen(line, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cluster:
        address = cluster.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        result = command("batch", "in", "--out", "from-ray", "--device", "cpu", "--ray", address, env=environment)
    assert result.returncode == 1
    assert "3 tracked" in result.stderr
    assert "'broken.mp4': " in result.stderr
    command(*BATCH)
    assert tables(tmp_path / "from-ray") == tables(tmp_path / "out")


def test_only_a_few_local_workers_share_a_gpu():
    assert worker_devices("auto", "cuda:0", None, 6) == ["cuda:0"] * 4 + ["cpu"] * 2
    assert worker_devices("cuda", "cuda:0", None, 64) == ["cuda:0"] * 4
    assert worker_devices("auto", "cpu", 3, 64) == ["cpu"] * 3


def test_a_clusters_gpus_get_workers():
    assert slots({"CPU": 16, "GPU": 2}, "auto") == {"cuda": 8, "cpu": 8}
    assert slots({"CPU": 16, "GPU": 2}, "cpu") == {"cuda": 0, "cpu": 16}
    with pytest.raises(ValueError, match="no GPU"):
        slots({"CPU": 16}, "cuda")
