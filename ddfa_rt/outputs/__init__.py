"""Where tracked faces go. Each class is a context manager with `write(frame, faces)`."""

from ddfa_rt.outputs.base import Output
from ddfa_rt.outputs.gltf import GltfWriter
from ddfa_rt.outputs.meshes import save_mesh
from ddfa_rt.outputs.opentrack import OpentrackSender
from ddfa_rt.outputs.overlay import OverlayWriter
from ddfa_rt.outputs.plot import PlotWriter
from ddfa_rt.outputs.summary import Summary
from ddfa_rt.outputs.tables import CsvWriter, JsonlWriter
from ddfa_rt.outputs.vmc import VmcSender
from ddfa_rt.outputs.window import Window

__all__ = [
    "CsvWriter",
    "GltfWriter",
    "JsonlWriter",
    "OpentrackSender",
    "Output",
    "OverlayWriter",
    "PlotWriter",
    "Summary",
    "VmcSender",
    "Window",
    "save_mesh",
]
