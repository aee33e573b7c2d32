"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import write_video
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}
# These need a camera, a cluster, a GPU or an hour, so only their options are checked.
OUT_OF_REACH = re.compile(r"track 0|--ray|cuda|train |--model")


def blocks(language):
    texts = {name: path.read_text(encoding="utf-8") for name, path in PAGES.items()}
    found = {name: re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL) for name, text in texts.items()}
    return [pytest.param(code, id=f"{name}-{number}") for name in found for number, code in enumerate(found[name])]


@pytest.fixture
def files(tmp_path, monkeypatch, portrait, sample_frames):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "videos"):
        (tmp_path / folder).mkdir()
    write_video("talk.mp4", sample_frames[:8])
    Image.fromarray(portrait[..., ::-1]).save("photo.jpg")
    shutil.copy("photo.jpg", "photos")
    shutil.copy("talk.mp4", "videos")


@pytest.mark.parametrize("code", blocks("python"))
def test_python_example(files, code):
    if "cupy" in code:
        pytest.importorskip("cupy")
    names = {}
    exec(code, names)
    assert any(names.get(name) for name in ("face", "faces", "faces_by_stream"))


@pytest.mark.parametrize("code", [block for block in blocks("sh") if re.search("^ddfa-rt", block.values[0], re.M)])
def test_command_example(files, command, code):
    for line in re.findall("^ddfa-rt (.*)", code, re.MULTILINE):
        result = command(*shlex.split(line, comments=True), *["--help"] * bool(OUT_OF_REACH.search(line)))
        assert result.returncode == 0, result.stderr


def test_links_lead_to_files():
    links = [
        path.parent / target
        for path in PAGES.values()
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text(encoding="utf-8"))
    ]
    assert len(links) > 10
    assert [link for link in links if not link.exists()] == []
