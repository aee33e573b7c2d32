"""Where a training run reads its photos, keeps its intermediate files, and computes."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.base.pending import whole_file
from ddfa_rt.io.photos import is_photo, read_image
from ddfa_rt.training.labels.settings import TeacherSettings

SCAN = "heads/ict_facekit.npz"  # In the data folder.
DIGESTED_BYTES = 1 << 16


@dataclass(frozen=True)
class Workspace:
    """`data` holds face photos at any depth, and backgrounds under `scenes/`; `work` takes the results."""

    data: Path
    work: Path
    workers: int = 1  # Changes only how long a run takes.
    device: str = "cpu"
    landmarker: Path | None = None  # MediaPipe's face_landmarker.task, the close look's teacher.
    longest_side: int = TeacherSettings.longest_side

    def photos(self) -> list[str]:
        """The face photos, relative to `data`."""
        if not (names := self._names(scenes=False)):
            raise FileNotFoundError(f"{self.data} holds no photos.")
        return names

    def scenes(self) -> list[str]:
        """The background photos, relative to `data`."""
        return self._names(scenes=True)

    def read(self, name: str) -> UInt8Array:
        """One photo as (H, W, 3) BGR, shrunk if it is large."""
        image = read_image(self.data / name)
        shrink = -(-max(image.shape) // self.longest_side)
        return image if shrink == 1 else np.asarray(Image.fromarray(image).reduce(shrink))

    def digest(self) -> str:
        """Of every photo's name, length and first bytes: quick, and the same for a copy of the folder."""
        digest = hashlib.sha256()
        for name in (*self.photos(), *self.scenes()):
            with (self.data / name).open("rb") as file:
                digest.update(
                    b"%b %d %b" % (os.fsencode(name), (self.data / name).stat().st_size, file.read(DIGESTED_BYTES))
                )
        return digest.hexdigest()

    def require(self, name: str, step: str) -> Path:
        """The path of an earlier step's result."""
        if not (self.work / name).exists():
            raise FileNotFoundError(f"{self.work / name} is missing. Run the training step '{step}' first.")
        return self.work / name

    def load(self, name: str, step: str, keys: Iterable[str] | None = None) -> dict[str, Any]:
        with np.load(self.require(name, step)) as archive:
            return {key: archive[key] for key in keys or archive}

    def save(self, name: str, /, **arrays: Any) -> None:
        with self.writing(name) as path, path.open("wb") as file:
            np.savez(file, **arrays)

    def writing(self, name: str) -> AbstractContextManager[Path]:
        """A path that becomes `work/name` only once it is whole, so that an interrupted step can resume."""
        (self.work / name).parent.mkdir(parents=True, exist_ok=True)
        return whole_file(self.work / name, overwrite=True)

    def _names(self, *, scenes: bool) -> list[str]:
        paths = (path.relative_to(self.data) for path in self.data.rglob("*") if is_photo(path))
        return sorted(path.as_posix() for path in paths if (path.parts[0] == "scenes") == scenes)
