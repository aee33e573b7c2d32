"""Open what `Tracker` and `Aligner` are both made of."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from ddfa_rt.face import Face, bending_targets
from ddfa_rt.fitting.cascade import Cascade
from ddfa_rt.fitting.devices import open_backend
from ddfa_rt.fitting.faces import FaceBuilder
from ddfa_rt.fitting.finder import FaceFinder
from ddfa_rt.fitting.options import Options, check_range
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.layout import PARAMETER_COUNT


class Components(NamedTuple):
    options: Options
    cascade: Cascade
    finder: FaceFinder
    builder: FaceBuilder

    def meshes(self, faces: Iterable[Face]) -> Any:
        faces = list(faces)
        parameters = np.array([face.parameters for face in faces], np.float32).reshape(-1, PARAMETER_COUNT)
        return self.cascade.backend.meshes(parameters, bending_targets(faces))


def open_components(options: Options, *, odds_to_start: float, corrected: bool) -> Components:
    model = open_model(options.model)
    stages = model.architecture.stages if options.stages is None else options.stages
    check_range("stages", stages, 0, model.architecture.stages, Integral)
    cascade = Cascade(open_backend(options.device, model, options.threads)[0], model, stages)
    finder = FaceFinder(cascade, options, odds_to_start)
    return Components(options, cascade, finder, FaceBuilder(model, options, corrected=corrected))
