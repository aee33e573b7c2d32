"""A trained model on disk. docs/model-card.md describes the format."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ddfa_rt.morphable.bending import Bending
from ddfa_rt.morphable.edge import with_smooth_edge
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.networks.weights import Weights

FORMAT = 3
MANIFEST, BENDING = "model.json", "bending.npz"
SHIPPED = Path(__file__).parent / "model"

ModelName = str | os.PathLike[str] | None


class ModelFolder:
    """Networks are `stage1`, `stage2`, ..., `detector`, and the helpers. Each file is checked as it is read."""

    def __init__(self, path: Path, manifest: bytes) -> None:
        self.path = path
        self.digest = hashlib.sha256(manifest).hexdigest()
        try:
            fields = json.loads(manifest)
            if fields["format"] > FORMAT:
                raise NotImplementedError
            self.architecture = Architecture.from_json(fields["architecture"], fields["format"])
            self.provenance: dict[str, Any] = fields.get("provenance", {})
            self._digests = dict(fields["sha256"])
        except NotImplementedError:
            raise ValueError(
                f"{path} is a model of format {fields['format']}; this ddfa-rt reads up to {FORMAT}. Upgrade it."
            ) from None
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path / MANIFEST} is damaged ({error!r}).") from None
        self.face_model = FaceModel.load(io.BytesIO(self.read("face_model.npz")))

    def arrays(self, name: str) -> dict[str, Any]:
        with np.load(io.BytesIO(self.read(f"{name}.npz"))) as archive:
            return dict(archive)

    def weights(self, network: str) -> Weights:
        return {name: array.astype(np.float32) for name, array in self.arrays(network).items()}

    @cached_property
    def mesh_model(self) -> FaceModel:
        """What users' meshes are made from. The networks learned with `face_model`, and older models keep its edge."""
        return with_smooth_edge(self.face_model) if self.architecture.close_look else self.face_model

    @cached_property
    def bending(self) -> Bending:
        """Only a model with a close look has one."""
        return Bending(**self.arrays(Path(BENDING).stem))

    def files(self) -> dict[str, bytes]:
        return {name: self.read(name) for name in self._digests}

    def int8_graph(self, network: str) -> bytes:
        return self.read(f"{network}.onnx")

    def __reduce__(self) -> tuple[object, ...]:
        return open_model, (None if self.path == SHIPPED else self.path,)

    def read(self, name: str) -> bytes:
        if not (self.path / name).is_file():
            raise FileNotFoundError(f"{self.path} is damaged: {name} is missing.")
        content = (self.path / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != self._digests.get(name):
            raise ValueError(f"{self.path / name} is damaged: it does not match its checksum in {MANIFEST}.")
        return content


def open_model(model: ModelName = None) -> ModelFolder:
    """The shipped model, or the one in a folder."""
    path = SHIPPED if model is None else Path(model).resolve()
    if not (path / MANIFEST).is_file():
        raise FileNotFoundError(f"{path} is not a model folder: it has no {MANIFEST}.")
    return _cached_folder(path, (path / MANIFEST).read_bytes())


_cached_folder = lru_cache(maxsize=4)(ModelFolder)


def write_model(
    path: Path, architecture: Architecture, files: Mapping[str, bytes], provenance: Mapping[str, Any] | None = None
) -> None:
    """`provenance` says how the model was made. It is for people: nothing in it changes what the model does."""
    path.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (path / name).write_bytes(content)
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    manifest = {
        "format": FORMAT,
        "architecture": asdict(architecture),
        "provenance": provenance or {},
        "sha256": digests,
    }
    (path / MANIFEST).write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
