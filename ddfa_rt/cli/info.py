"""`ddfa-rt info`."""

from importlib.metadata import version

from ddfa_rt.cli import options as shared
from ddfa_rt.fitting.options import DEVICE


def info(device: shared.Device = DEVICE, model: shared.Model = None) -> None:
    """Say which backend would run, and why."""
    from ddfa_rt.fitting.devices import open_backend
    from ddfa_rt.model_folder import open_model

    folder = open_model(model)
    backend, reason = open_backend(device, folder, 1)
    sizes, mesh = folder.architecture, folder.face_model
    print(f"ddfa-rt {version('ddfa-rt')}")
    print(f"device:  {backend.device} ({backend.description})")
    print(f"why:     {reason}")
    print(f"model:   {folder.path} ({folder.digest[:12]})")
    print(
        f"cascade: {sizes.stages} stages, {sizes.crop_size} px crop, "
        f"{sizes.anchors} x {sizes.anchors} anchors, {sizes.patch} x {sizes.patch} patches"
    )
    print(f"mesh:    {len(mesh.uv)} vertices, {len(mesh.triangles)} triangles")
