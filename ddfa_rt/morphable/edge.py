"""Make the face's saw-toothed edge a smooth line, by sliding the vertices there. Their numbers stay."""

from dataclasses import replace

import numpy as np

from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.morphable.mesh_data import mesh_data


def with_smooth_edge(model: FaceModel) -> FaceModel:
    table = mesh_data("head")
    moved = np.flatnonzero(table["edge_evening"].any(1))
    evening, edge, mean, modes = table["edge_evening"][moved], table["edge"], model.mean.copy(), model.modes.copy()
    mean[moved] += evening @ mean[edge]
    modes[:, moved] = (modes[:, moved] + evening @ modes[:, edge]).round().clip(-127, 127)
    return replace(model, mean=mean, modes=modes)
