"""The manual's examples run, and its links lead somewhere."""

import ast
import inspect
import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import write_video
from PIL import Image

import ddfa_rt
from ddfa_rt import maps, outputs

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


@pytest.mark.parametrize("demo", ["webcam.py", "glasses.py"])
def test_a_demo_uses_public_names_only(demo):
    used = set()
    for node in ast.walk(ast.parse((ROOT / "demos" / demo).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("ddfa_rt"):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ddfa_rt":
            used.add(ast.unparse(node))
    public = {f"{module.__name__}.{name}" for module in (ddfa_rt, outputs, maps) for name in module.__all__}
    assert used
    assert used <= public


@pytest.mark.parametrize("function", [ddfa_rt.Tracker.__init__, ddfa_rt.Tracker.update, ddfa_rt.Aligner.__init__])
def test_every_argument_is_described(function):
    arguments = inspect.getdoc(function).partition("Args:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^    (\w+): ", arguments, re.MULTILINE) == list(inspect.signature(function).parameters)[1:]


def test_the_manual_gives_the_real_defaults():
    rows = re.findall(
        r"^\| `(\w+)` \| `(.+?)` \| (`.+?`|–) \|", PAGES["interface.md"].read_text(encoding="utf-8"), re.M
    )
    for column, opened in enumerate((ddfa_rt.Tracker, ddfa_rt.Aligner), 1):
        stated = {row[0]: ast.literal_eval(row[column].strip("`")) for row in rows if row[column] != "–"}
        assert stated == {name: each.default for name, each in inspect.signature(opened).parameters.items()}
