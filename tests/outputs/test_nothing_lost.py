"""No writer destroys a finished file unasked, or replaces one with a part."""

import dataclasses
import errno
import os
import tracemalloc

import pytest
import trimesh

import ddfa_rt
from ddfa_rt import outputs
from ddfa_rt.base.pending import whole_file

WRITERS = {
    ".csv": outputs.CsvWriter,
    ".jsonl": outputs.JsonlWriter,
    ".mp4": outputs.OverlayWriter,
    ".glb": outputs.GltfWriter,
    ".svg": outputs.PlotWriter,
}


@pytest.fixture
def frame(portrait):
    return ddfa_rt.Frame(portrait, 0, 0)


@pytest.mark.parametrize("suffix", WRITERS)
def test_a_file_made_meanwhile_is_kept_and_so_is_ours(tmp_path, frame, face, suffix):
    path, taken = tmp_path / f"a{suffix}", tmp_path / f"a.2{suffix}"
    writer = WRITERS[suffix](path)
    writer.write(frame, [face])
    for other in (path, taken):
        other.write_text("theirs")
    with pytest.raises(FileExistsError, match=rf"ours is .*a\.3\{suffix}"):
        writer.close()
    assert path.read_text() == taken.read_text() == "theirs"
    assert (tmp_path / f"a.3{suffix}").stat().st_size > 1000
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("cause", [KeyboardInterrupt, BrokenPipeError, ValueError])
def test_a_run_that_stops_early_replaces_nothing(tmp_path, frame, face, cause):
    path = tmp_path / "a.csv"
    path.write_text("whole")
    with (
        pytest.warns(UserWarning, match=r"Its frames are in .*a\.2\.csv"),
        pytest.raises(cause),
        outputs.CsvWriter(path, overwrite=True) as table,
    ):
        table.write(frame, [face])
        raise cause
    assert (path.read_text(), (tmp_path / "a.2.csv").read_text().count("\n")) == ("whole", 2)


@pytest.mark.parametrize("links", [True, False])
def test_the_first_to_finish_gets_the_name(tmp_path, monkeypatch, links):
    def refuse(*_):
        raise OSError(errno.EPERM, "as on FAT")

    if not links:
        monkeypatch.setattr(os, "link", refuse)
    path = tmp_path / "a.png"
    with pytest.raises(FileExistsError), whole_file(path, False) as slow, whole_file(path, False) as quick:
        slow.write_text("slow")
        quick.write_text("quick")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["quick"]


@pytest.mark.parametrize("name", ["a.obj.png", "a.obj.mtl"])
def test_a_meshs_texture_and_material_replace_nothing(tmp_path, portrait, face, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError):
        outputs.save_mesh(tmp_path / "a.obj", face, portrait)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_face_that_has_left_costs_the_gltf_little_memory(tmp_path, frame, face):
    with outputs.GltfWriter(tmp_path / "a.glb") as writer:
        writer.write(frame, [face])
        tracemalloc.start()
        for number in range(1, 6):
            writer.write(frame, [dataclasses.replace(face, id=number)])
        writer.write(frame, [])
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
    assert held < 5 * 20_000
    meshes = trimesh.load(tmp_path / "a.glb").geometry.values()
    assert [mesh.visual.material.baseColorTexture.size for mesh in meshes] == [(512, 512)] * 6


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_does_not_finish_its_parents_file(tmp_path, frame, face):
    with outputs.CsvWriter(tmp_path / "a.csv") as table:
        table.write(frame, [face])
        if not (child := os.fork()):
            try:
                table.close()
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        table.write(frame, [face])
    assert [path.read_text().count("\n") for path in tmp_path.iterdir()] == [3]
