"""The one place where a fit becomes a `Face`."""

from ddfa_rt.backends.protocol import Image
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.camera import view_of
from ddfa_rt.face import Face, make_face
from ddfa_rt.fitting.options import Options
from ddfa_rt.fitting.refinement import Refiner
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.layout import CONFIDENCE, JAW_POINTS, PARAMETER_COUNT


class FaceBuilder:
    def __init__(self, model: ModelFolder, options: Options, *, corrected: bool) -> None:
        """`corrected` says whether the faces' angles allow for perspective."""
        self._model, self._options, self._corrected = model, options, corrected
        self._refiner = Refiner(model) if options.refine else None
        self._close_look = bool(model.architecture.close_look) and options.stages != 0

    def build(self, image: Image, face_id: int, fit: Float32Array, person: int | None = None) -> Face:
        """The face keeps no view of the fit, which a track goes on changing."""
        shape, parameters = image.shape, fit[:PARAMETER_COUNT]
        view = view_of(self._options.camera, shape[1], shape[0], self._corrected, self._options.face_width_mm)
        detail = self._refiner.detail(image, parameters) if self._refiner else None
        if detail is not None and self._close_look:
            detail[JAW_POINTS:] = 0  # The close look has placed those better.
        return make_face(
            face_id, fit.item(CONFIDENCE), fit if self._close_look else parameters, self._model, view, detail, person
        )
