"""Sample heads from anny, a parametric human, in the axes that `anatomy.py` uses."""

from typing import Any

import numpy as np
import torch

from ddfa_rt.base.arrays import FloatArray, Int32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.training.shape.settings import FaceModelSettings

FEATURES = {"cheek", "chin", "ear", "eye", "eyebrows", "forehead", "head", "mouth", "nose"}
NECK_MORPHS = {"neck-double-incr", "neck-scale-horiz-incr", "neck-scale-depth-incr"}
EYEBALLS = slice(13574, 13718)


class Heads:
    def __init__(self, settings: FaceModelSettings) -> None:
        import anny

        self.settings = settings
        self._body = anny.Anny(local_changes="default", facial_actions="all", phenotypes="all")
        self.triangles: Int32Array = self._body.faces.numpy().astype(np.int32)
        self.uv: FloatArray = self._body.texture_coordinates.numpy() * [1, -1]  # v runs down
        self.uv_triangles: Int32Array = self._body.face_texture_coordinate_indices.numpy().astype(np.int32)
        adult = self._vertices(phenotype_kwargs={"age": self.settings.adult_age})[0]
        eyes = adult[EYEBALLS]
        self._centre = (eyes.min(0) + eyes.max(0)) / 2
        self.reference: FloatArray = adult - self._centre

    def expressions(self) -> FloatArray:
        """(52, V, 3): how each blendshape moves the reference head."""
        actions = dict(zip(BLENDSHAPES, torch.eye(len(BLENDSHAPES), dtype=torch.float64), strict=True))
        return (
            self._vertices(phenotype_kwargs={"age": self.settings.adult_age}, facial_actions=actions)
            - self._centre
            - self.reference
        )

    def sample(self, count: int, random: np.random.Generator) -> FloatArray:
        """(count, V, 3) people with neutral faces, mostly adults, not yet aligned to each other."""
        child = random.random(count) < self.settings.child_share
        phenotypes = {
            "age": np.where(child, random.uniform(0.05, 0.5, count), random.uniform(0.5, 1, count)),
            "gender": random.beta(0.7, 0.7, count),
            "weight": random.beta(3, 2, count),
            "muscle": random.beta(2, 2, count),
            **dict(zip(("african", "asian", "caucasian"), random.dirichlet([0.5] * 3, count).T, strict=True)),
        }
        shared: dict[str, FloatArray] = {}
        morphs = {}
        for label in self._body.local_change_labels:
            name = label.removeprefix("l-").removeprefix("r-")
            if (name.split("-")[0] in FEATURES or name in NECK_MORPHS) and not name.startswith(
                ("head-trans", "head-angle")
            ):
                sideways = name == label and name.endswith("trans-out")
                both = shared.setdefault(
                    name, random.normal(0, 0 if sideways else self.settings.morph_deviation, count)
                )
                morphs[label] = both + random.normal(0, self.settings.asymmetry_deviation, count)
        return self._vertices(
            phenotype_kwargs={name: torch.from_numpy(values) for name, values in phenotypes.items()},
            local_changes_kwargs={name: torch.from_numpy(values) for name, values in morphs.items()},
        )

    def _vertices(self, **settings: Any) -> FloatArray:
        with torch.no_grad():
            x, y, z = self._body(**settings)["rest_vertices"].unbind(-1)
        return np.asarray(torch.stack([x, -z, y], -1).numpy() * 1000)
