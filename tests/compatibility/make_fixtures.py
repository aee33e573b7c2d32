"""How `stored.tar.xz` was made, by the released code itself. Users' files do not change, so it is never made again.

    PYTHONPATH=<b297119> python make_fixtures.py FOLDER
    PYTHONPATH=<7e5f13d> python make_fixtures.py FOLDER
    tar -C FOLDER --exclude face_model.npz -cJf stored.tar.xz .

Each model has its release's detector. Its other networks are small or sparse, with random weights.
"""

import io
import pickle
import sys
from pathlib import Path

import numpy as np
import skimage.data
from ddfa_rt.architecture import HELPERS, Architecture, Convolution
from ddfa_rt.network import Regressor, Stage
from PIL import Image

import ddfa_rt
from ddfa_rt import onnx_graph
from ddfa_rt.model_folder import FORMAT, open_model, write_model

LAYERS = (Convolution(4, stride=2), Convolution(4, stride=2))
ARCHITECTURE = Architecture(stages=2, crop_size=32, pncc_stream=LAYERS, paf_stream=LAYERS, hidden=(8, 8))
ATTRIBUTES = "id confidence box parameters landmarks landmarks_2d vertices vertices_mm uv triangles gaze visible"


def sparse_weights(network, streams, random):
    """Each unit reads a few inputs, so that the files pack small."""
    weights = {name: value.numpy().astype(np.float32) for name, value in network.state_dict().items()}
    for name, array in weights.items():
        if name.endswith(".weight") and array.ndim > 1:
            rows = np.zeros((len(array), array[0].size), np.float32)
            for row in rows:
                row[random.integers(len(row), size=4)] = random.choice([-0.25, 0.5], 4)
            weights[name] = rows.reshape(array.shape)
    weights["head.bias"][:] = 0
    return weights | {f"{name}.ranges": np.full(count, 3, np.float32) for name, count in streams.items()}


def graph(name, weights):
    if FORMAT == 2:
        return onnx_graph.network_graph(ARCHITECTURE, name, weights, "int8")
    if name in HELPERS:
        return onnx_graph.helper_graph(HELPERS[name], weights, "int8")
    return onnx_graph.stage_graph(ARCHITECTURE, weights, "int8")


def write(folder):
    released, random = open_model(), np.random.default_rng(0)
    networks = {
        name: sparse_weights(Regressor(helper), {"image": len(helper.layers)}, random)
        for name, helper in sorted(HELPERS.items(), reverse=True)
    }
    networks["nose_pose"]["constants"] = released.weights("nose_pose")["constants"]
    networks["nose_finder"]["head.bias"][0] = 5
    networks["nose_finder"]["head.weight"] /= 8
    for name in ("stage1", "stage2"):
        networks[name] = sparse_weights(Stage(ARCHITECTURE), {"stack": 2, "patches": 2}, random)
        networks[name]["head.bias"][:6], networks[name]["head.bias"][-1] = (0, 0.25, 0.5, 0.125, 0.25, -0.25), 4
        networks[name]["head.weight"][:6] /= 4
    files = {name: released.read(name) for name in ("face_model.npz", "detector.npz", "detector.onnx")}
    for name, weights in networks.items():
        archive = io.BytesIO()
        np.savez(
            archive, **{key: each.astype(np.float16 if each.ndim > 1 else np.float32) for key, each in weights.items()}
        )
        files[f"{name}.npz"], files[f"{name}.onnx"] = archive.getvalue(), graph(name, weights)
    write_model(folder, ARCHITECTURE, files)


def main(out):
    portrait = np.array(Image.fromarray(skimage.data.astronaut()[:232, 108:340]).resize((320, 320)))[..., ::-1]
    folder, results = out / f"format-{FORMAT}", {}
    write(folder)
    for init in ("box", "nose", "nose-width"):
        aligner = ddfa_rt.Aligner(model=folder, device="cpu", init=init, refine=True)
        (face,) = aligner.align(portrait, [(95, 115, 225, 245)])
        results[f"{init} parameters"], results[f"{init} landmarks_2d"] = face.parameters, face.landmarks_2d
    np.savez(out / f"format-{FORMAT}.npz", **results)
    if FORMAT == 2:
        tracker = ddfa_rt.Tracker(device="cpu", camera=ddfa_rt.Camera(fov_deg=70), face_width_mm=140, refine=True)
        turned = list(ddfa_rt.read_video(Path(ddfa_rt.__file__).with_name("sample.mp4")))[8].image
        faces = {"photo": ddfa_rt.Aligner(device="cpu").align(portrait)[0], "video": tracker.update(turned)[0]}
        for name, face in faces.items():
            (out / f"{name}.pickle").write_bytes(pickle.dumps(face))
            values = {attribute: getattr(face, attribute) for attribute in ATTRIBUTES.split()}
            np.savez(out / f"{name}.npz", **values, pose=face.pose.matrix, **face.blendshapes)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
