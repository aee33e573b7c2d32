"""Where tracked faces go. Each output is a context manager with `write(frame, faces)`."""

from ddfa_rt.outputs.base import FileOutput, Output
from ddfa_rt.outputs.calibration import Calibration, CalibrationWriter, Head
from ddfa_rt.outputs.event_tables import EventWriter, PeopleWriter
from ddfa_rt.outputs.events import Event, Events, PersonSummary
from ddfa_rt.outputs.gltf import GltfWriter
from ddfa_rt.outputs.meshes import save_mesh
from ddfa_rt.outputs.opentrack import OpentrackSender
from ddfa_rt.outputs.overlay import OverlayWriter
from ddfa_rt.outputs.plot import PlotWriter
from ddfa_rt.outputs.puppet import Sender
from ddfa_rt.outputs.summary import Span, Summary
from ddfa_rt.outputs.tables import CsvWriter, JsonlWriter, TableWriter
from ddfa_rt.outputs.vmc import VmcSender
from ddfa_rt.outputs.window import Window

__all__ = [
    "Calibration",
    "CalibrationWriter",
    "CsvWriter",
    "Event",
    "EventWriter",
    "Events",
    "FileOutput",
    "GltfWriter",
    "Head",
    "JsonlWriter",
    "OpentrackSender",
    "Output",
    "OverlayWriter",
    "PeopleWriter",
    "PersonSummary",
    "PlotWriter",
    "Sender",
    "Span",
    "Summary",
    "TableWriter",
    "VmcSender",
    "Window",
    "save_mesh",
]
