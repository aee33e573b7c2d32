import csv
import json
import struct

import av
import numpy as np
import pygltflib
import pytest
import trimesh
from helpers import tone, write_video
from posing import posed, sent, written
from scipy.spatial.transform import Rotation

import ddfa_rt
from ddfa_rt import outputs


def test_csv_has_openfaces_names_units_and_signs(tmp_path, portrait, face):
    (tracked,) = ddfa_rt.Tracker(device="cpu").update(portrait)
    turned = posed(tracked, (10, -30, 20), eyeLookOutLeft=1, jawOpen=0.5)
    written(outputs.CsvWriter(tmp_path / "a.csv"), portrait, [[face, turned], []])
    with (tmp_path / "a.csv").open(newline="") as file:
        _, row, empty = ({name: float(value) for name, value in line.items()} for line in csv.DictReader(file))
    assert [row[name] for name in ("frame", "face_id", "timestamp", "success", "jawOpen")] == [1, 7, 0, 1, 0.5]
    assert [empty[name] for name in ("frame", "timestamp", "success")] == [2, 0.5, 0]
    assert Rotation.from_euler("XYZ", [row[f"pose_R{axis}"] for axis in "xyz"]).as_matrix() == pytest.approx(
        turned.pose.rotation, abs=1e-3
    )
    pixel = turned.camera.projection_matrix() @ [row["X_30"], row["Y_30"], row["Z_30"], 1]
    assert pixel[:2] / pixel[2] == pytest.approx([row["x_30"], row["y_30"]], abs=0.3)
    assert row["gaze_1_x"] > row["gaze_0_x"] + 0.2 > 0.5
    assert row["gaze_angle_x"] > 0.5 > row["gaze_angle_y"] > 0


def test_jsonl(tmp_path, portrait, face):
    written(outputs.JsonlWriter(tmp_path / "a.jsonl"), portrait, [[face], []])
    first, second = map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines())
    assert first["faces"][0]["landmarks"] == pytest.approx(face.landmarks, abs=0.01)
    assert second == {"index": 1, "time_s": 0.5, "faces": []}


def test_a_file_appears_only_when_whole_and_replaces_nothing_unasked(tmp_path, portrait, face):
    path = tmp_path / "a.csv"
    path.write_text("mine")
    with pytest.raises(FileExistsError):
        outputs.CsvWriter(path)
    written(outputs.CsvWriter(path, overwrite=True), portrait, [])
    with outputs.CsvWriter(path, overwrite=True) as table:
        table.write(ddfa_rt.Frame(portrait, 0, 0), [face])
        assert path.read_text() == "mine"
    assert path.read_text().startswith("frame,face_id")
    assert list(tmp_path.iterdir()) == [path]


def test_the_overlay_keeps_timing_colour_and_sound(tmp_path, portrait):
    times = [0, 40, 100, 500, 960]
    source = write_video(tmp_path / "in.mp4", [portrait] * 5, times_ms=times, prepare=tone(1))
    with outputs.OverlayWriter(tmp_path / "out.mp4", sound_from=source) as overlay:
        for frame in ddfa_rt.read_video(source):
            overlay.write(ddfa_rt.Frame(frame.image[:301, :311], frame.time_s, frame.index), [])
    frames = list(ddfa_rt.read_video(tmp_path / "out.mp4"))
    assert [round(1000 * frame.time_s) for frame in frames] == times
    assert np.abs(frames[-1].image.astype(int) - portrait[:300, :310]).mean() < 6
    with av.open(str(tmp_path / "out.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        sound = np.concatenate([part.to_ndarray()[0] for part in container.decode(audio=0)])
    assert len(sound) / 48000 == pytest.approx(1, abs=0.08)
    assert np.abs(np.fft.rfft(sound)).argmax() * 48000 / len(sound) == pytest.approx(440, abs=3)


def test_sound_that_changes_format_is_kept_whole(tmp_path, portrait):
    parts = [
        write_video(tmp_path / f"{layout}.ts", [portrait] * 25, prepare=tone(1, layout))
        for layout in ("mono", "stereo")
    ]
    (tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    written(outputs.OverlayWriter(tmp_path / "out.mp4", sound_from=tmp_path / "joined.ts"), portrait, [[]] * 4)
    with av.open(str(tmp_path / "out.mp4")) as container:
        assert sum(part.samples for part in container.decode(audio=0)) / 48000 == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("name", ["my fäce #1.obj", "face.ply"])
def test_meshes_open_elsewhere_upright_and_textured(tmp_path, portrait, face, name):
    outputs.save_mesh(tmp_path / name, face, portrait)
    mesh = trimesh.load(tmp_path / name, process=False)
    tip = mesh.vertices[:, 2].argmax()
    assert mesh.vertices[tip] == pytest.approx(face.landmarks_mm[30] * [1, -1, -1], abs=8)
    assert mesh.vertex_normals[tip, 2] > 0.9
    x, y = face.landmarks[30, :2].astype(int)
    assert mesh.visual.to_color().vertex_colors[tip, :3].astype(int) == pytest.approx(portrait[y, x, ::-1], abs=40)


def test_gltf_replays_the_mesh(tmp_path, portrait, face):
    moved = posed(face, (10, -30, 5), (20, -10), jawOpen=0.7)
    written(outputs.GltfWriter(tmp_path / "a.glb"), portrait, [[], [posed(face)], [moved], []])
    document = pygltflib.GLTF2().load(tmp_path / "a.glb")

    def read(number):
        accessor = document.accessors[number]
        view = document.bufferViews[accessor.bufferView]
        return np.frombuffer(document.binary_blob(), np.float32, view.byteLength // 4, view.byteOffset).reshape(
            accessor.count, -1
        )

    (animation,), (mesh,) = document.animations, document.meshes
    keys = {channel.target.path: read(animation.samplers[channel.sampler].output) for channel in animation.channels}
    assert mesh.extras["targetNames"] == list(ddfa_rt.BLENDSHAPES)
    assert keys["scale"][:, 0].tolist() == [0, 1, 0]
    (primitive,) = mesh.primitives
    shape = read(primitive.attributes.POSITION) + np.tensordot(
        keys["weights"][52:, 0], [read(target["POSITION"]) for target in primitive.targets], 1
    )
    in_camera = (Rotation.from_quat(keys["rotation"][1]).apply(shape) + keys["translation"][1]) * [1000, -1000, -1000]
    assert in_camera == pytest.approx(moved.vertices_mm @ moved.pose.rotation.T + moved.pose.position_mm, abs=0.1)


def test_plot_and_summary(tmp_path, portrait, face):
    summary, frames = outputs.Summary(), [[], [face], [], [face]]
    for output in (summary, outputs.PlotWriter(tmp_path / "a.svg")):
        written(output, portrait, frames)
    assert "eyeBlinkLeft" in (tmp_path / "a.svg").read_text()
    assert str(summary) == "4 frames, 2 with a face\n  face 0: 0.50 to 1.50 s, in 50.0% of frames"


def test_opentrack_signs(portrait, face):
    def pose(*faces, **options):
        return np.array(
            struct.unpack("<6d", sent(outputs.OpentrackSender, portrait, [[face] for face in faces], **options)[-1])
        )

    still, to_own_right = posed(face), posed(face, (0, 30, 0))
    assert to_own_right.pose.yaw_deg == pytest.approx(-30)
    assert pose(to_own_right)[3:] == pytest.approx([30, 0, 0], abs=0.01)
    assert pose(to_own_right, mirror=True)[3:] == pytest.approx([-30, 0, 0], abs=0.01)
    assert pose(posed(face, (-20, 0, 0)))[3:] == pytest.approx([0, 20, 0], abs=0.01)
    assert pose(posed(face, (0, 0, 15)))[3:] == pytest.approx([0, 0, 15], abs=0.01)
    assert pose(still)[2] == pytest.approx(still.pose.position_mm[2] / 10)
    assert pose(still, still, posed(face, shift=(20, -10)), neutral=True) == pytest.approx([2, 1, 0, 0, 0, 0], abs=0.1)
    assert pose(*[to_own_right] * 3, neutral=True) == pytest.approx(np.zeros(6), abs=1e-4)
