import numpy as np
import pytest
import torch
from helpers import gap

from ddfa_rt.morphable.layout import CONFIDENCE
from ddfa_rt.training.learners import passes
from ddfa_rt.training.learners.learner import load_base
from ddfa_rt.training.learners.stages import new_stages


@pytest.mark.parametrize("where", ["host_gpu", "real_gpu"])
def test_training_fits_faces_with_the_cuda_kernels_as_with_numba(request, monkeypatch, model, portrait, face, where):
    gpu, device = request.getfixturevalue(where), "cuda" if where == "real_gpu" else "cpu"
    stages = [
        load_base(model, f"stage{number}", stage).eval()
        for number, stage in enumerate(new_stages(model.architecture, shared=False), 1)
    ]
    images = [portrait, portrait[:, ::-1], np.ascontiguousarray(portrait[..., 1])]
    starts = model.face_model.frontal_start(np.array([[160, 170, 120, 0.1]] * 3))
    wanted = passes.Passes(model.face_model, model.architecture, 2, "cpu").align(stages, images, starts)

    monkeypatch.setattr(passes, "open_gpu", lambda _: gpu)
    monkeypatch.setattr(passes, "CpuKernels", None)
    on_gpu = passes.Passes(model.face_model, model.architecture, 2, device)
    fits = on_gpu.align([stage.to(device) for stage in stages], images, starts)
    landmarks = model.face_model.landmarks.in_image
    assert max(map(gap, landmarks(fits), landmarks(wanted))) < 0.005
    assert gap(landmarks(fits[0]), face) < 0.03
    assert fits[:, CONFIDENCE] == pytest.approx(wanted[:, CONFIDENCE], abs=0.02)

    # A fit that is moved between stages is where the next one looks, and the gradient reaches the weights.
    on_gpu.load(images[:2], fits[:2, : starts.shape[1]])
    on_gpu.fits[0, 4] += 15
    inputs, change = on_gpu.run(stages[0])
    centres = on_gpu.read(on_gpu.buffers.transforms)[:, 2].cpu().numpy()
    assert centres - fits[:2, 4] == pytest.approx([15, 0], abs=0.01)
    assert inputs["stack"].device.type == device
    assert torch.autograd.grad(change.sum(), stages[0].head.weight)[0].any()
