"""What a step of training is given."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.training.labels.corpus import Corpus
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.workspace import Workspace


@dataclass(frozen=True)
class Run:
    """Each step gets a new one, so that nothing passes between steps but the work folder's files."""

    step: str
    workspace: Workspace
    recipe: Recipe
    base: ModelFolder | None = None
    deadline: float = math.inf  # By time.monotonic.

    @cached_property
    def face_model(self) -> FaceModel:
        if self.base:
            return self.base.face_model
        return FaceModel.load(self.workspace.require("face_model.npz", "face-model"))

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.workspace, self.recipe.corpus)

    def random(self, *keys: int | str) -> np.random.Generator:
        """A stream that depends only on the seed, the step's name and the keys."""
        numbers = [zlib.crc32(str(key).encode()) for key in (self.step, *keys)]
        return np.random.default_rng([self.recipe.seed, *numbers])
