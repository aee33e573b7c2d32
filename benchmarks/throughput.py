"""The cascade alone, by step and by batch size, at the shipped size and the paper's. `fps.py` prints these."""

import tempfile
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from timing import median_ms, timed

import ddfa_rt
from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.fitting.devices import open_backend
from ddfa_rt.model_folder import ModelFolder, open_model, write_model
from ddfa_rt.networks.architecture import Architecture

BATCH_SIZES = (1, 4, 16, 64, 256)


def report(image: UInt8Array, options: dict[str, Any]) -> None:
    (face, *_), shipped = ddfa_rt.Aligner(**options).align(image), open_model(options["model"])
    with tempfile.TemporaryDirectory() as folder:
        models = {"this model": shipped}
        if all(map(find_spec, ("torch", "onnx", "scipy"))):
            models["the paper's size, untrained"] = at_the_papers_size(shipped, Path(folder))
        else:
            print("\nThe paper's size and eager PyTorch need the [train] extra, and are left out.")
        for name, model in models.items():
            cascade = Cascade(open_backend(options["device"], model, 1)[0], model, model.architecture.stages)
            print(f"\n{name}, on {cascade.backend.description}")
            by_step(cascade, image, face)
            by_batch_size(cascade, image, face, with_torch=len(models) > 1)
    aligner, count = ddfa_rt.Aligner(**options), BATCH_SIZES[-1]
    took = median_ms(partial(aligner.align_batch, [image] * count, [[face.box]] * count), 3)
    print(f"\nalign_batch of {count} host arrays with boxes, to Faces: {1000 * count / took:,.0f} faces a second")


def by_step(cascade: Cascade, image: UInt8Array, face: ddfa_rt.Face) -> None:
    """On a GPU each step is waited for, so the sum is more than the graph's one launch."""
    gpu, (buffers, steps) = getattr(cascade.backend, "gpu", None), cascade.plan(1)
    load, times = cascade.backend.runner(buffers, [step for _, step in steps]), defaultdict[str, list[float]](list)
    for turn in range(100):
        load([image], face.parameters[None])
        with gpu.current() if gpu else nullcontext():
            for name, step in steps:
                times[name] += [0] * (len(times[name]) == turn)
                times[name][turn] += timed(step)[0] + (timed(gpu.wait)[0] if gpu else 0)
    print("  ms by step, over all stages: " + ", ".join(f"{name} {np.median(ms):.3f}" for name, ms in times.items()))


def by_batch_size(cascade: Cascade, image: UInt8Array, face: ddfa_rt.Face, *, with_torch: bool) -> None:
    backend, images = cascade.backend, {"from the host": image}
    if backend.device != "cpu":
        images["on the device"] = backend.take(backend.allocate(image))  # type: ignore[assignment]
    eager = eager_networks(cascade.model, backend.device) if with_torch else None
    print(
        f"  {'ms (faces a second)':22}" + "".join(f"{name:>22}" for name in [*images, *["eager PyTorch"] * with_torch])
    )
    for size in BATCH_SIZES:
        runs = [partial(cascade.run, [each] * size, np.tile(face.parameters, (size, 1))) for each in images.values()]
        times = [median_ms(run, max(128 // size, 3)) for run in [*runs, *([eager(size)] if eager else [])]]
        print(f"  {size:<22}" + "".join(f"{f'{ms:.3f} ({1000 * size / ms:,.0f})':>22}" for ms in times))


def eager_networks(model: ModelFolder, device: str) -> Any:
    """From a batch size to a float32 run of the networks alone, on inputs that are ready: less than our own work."""
    import torch

    from ddfa_rt.backends.cuda.torch_networks import load_network

    torch.set_num_threads(1)
    names = [name for name in model.architecture.device_networks() if name != "detector"]
    networks = {name: load_network(model, name, device, torch.float32) for name in names}

    def prepared(size: int) -> Any:
        inputs = {
            name: [
                torch.ones(
                    (size * model.architecture.rows_a_face(name), *shape), dtype=getattr(torch, dtype), device=device
                )
                for shape, dtype in model.architecture.inputs(name).values()
            ]
            for name in names
        }
        return lambda: [networks[name](*inputs[name]) for name in names][-1].cpu()

    return prepared


def at_the_papers_size(model: ModelFolder, folder: Path) -> ModelFolder:
    """Random weights take as long to run as trained ones."""
    from ddfa_rt.training.export import network_files
    from ddfa_rt.training.learners.stages import new_stages
    from ddfa_rt.training.shape.morphable import with_anchors

    architecture, files = Architecture.paper(), model.files()
    with_anchors(model.face_model, architecture.anchors).save(folder / "face_model.npz")
    files["face_model.npz"] = (folder / "face_model.npz").read_bytes()
    ranges = {f"{name}.ranges": np.ones(8, np.float32) for name in ("stack", "patches")}
    for number, stage in enumerate(new_stages(architecture, shared=False), 1):
        weights = {name: value.numpy() for name, value in stage.state_dict().items()}
        files |= network_files(architecture, f"stage{number}", weights | ranges)
    write_model(folder, architecture, files)
    return open_model(folder)
