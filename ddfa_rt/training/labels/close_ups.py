"""Close-ups: small upright pictures of one face, each with the stages' fit and with what the close look should read."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, MIRRORED_BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import COVER_GRID, PARAMETER_COUNT, PART_SIZES
from ddfa_rt.training.shape.anatomy import MIRRORED_LANDMARKS
from ddfa_rt.training.workspace import Workspace

SIZE, MM_PER_PIXEL = 160, 1.15
MIRRORED_COVER = [*MIRRORED_LANDMARKS, *(68 + np.arange(COVER_GRID**2).reshape(COVER_GRID, -1)[:, ::-1].ravel())]

LABEL = np.dtype(
    [
        ("photo", np.int32),  # Its number among the workspace's photos.
        ("fit", np.float32, PARAMETER_COUNT),  # What the stages make of the picture.
        ("resting_fit", np.float32, PARAMETER_COUNT),  # What they would with no expression; NaN if unknown.
        ("landmarks", np.float32, (68, 2)),  # Pixels.
        ("irises", np.float32, (2, 3)),  # x, y and radius in pixels; NaN if unknown.
        ("expression", np.float32, len(BLENDSHAPES)),  # NaN where unknown.
        ("trust", np.float32),  # How much the landmarks and irises count, 0..1.
        ("cover", np.float32, PART_SIZES["cover"]),  # As in a fit; NaN where unknown.
        ("teacher", np.float32, len(BLENDSHAPES)),  # The Face Landmarker's blendshapes; NaN if it has none.
        ("doubt_mm", np.float32),  # How far the teacher's two views disagree; NaN if it has none.
    ]
)


@dataclass(frozen=True)
class CloseUps:
    images: UInt8Array  # (N, SIZE, SIZE), mapped from disk
    labels: np.ndarray  # (N,) of LABEL

    @classmethod
    def open(cls, workspace: Workspace, name: str, step: str) -> "CloseUps":
        labels = np.load(workspace.require(f"{name}.npy", step), "r")
        images = np.memmap(workspace.require(f"{name}.bytes", step), np.uint8, "r", shape=(len(labels), SIZE, SIZE))
        return cls(np.asarray(images), np.asarray(labels))


def write_close_ups(workspace: Workspace, name: str, close_ups: Iterable[tuple[UInt8Array, np.ndarray]]) -> None:
    """The labels are written last, so a store that has them is whole."""
    labels = []
    with workspace.writing(f"{name}.bytes") as path, path.open("wb") as file:
        for image, label in close_ups:
            file.write(image.tobytes())
            labels.append(label)
    if not labels:
        raise ValueError(f"The stages fit no face for {workspace.work / name}. Train them for longer first.")
    with workspace.writing(f"{name}.npy") as path, path.open("wb") as file:
        np.save(file, np.array(labels, LABEL))


def blank_label(photo: int) -> np.ndarray:
    label = np.zeros((), LABEL)
    for name in LABEL.names or ():
        label[name] = photo if name == "photo" else np.nan
    return label


def take_shards(workspace: Workspace) -> list[str]:
    """The names of the stores of re-expressed close-ups."""
    return list(workspace.load("takes.npz", "re-express")["names"].tolist())


def mirrored(labels: np.ndarray, model: FaceModel) -> np.ndarray:
    """One label or many, for pictures that are flipped left to right."""
    result = np.asarray(labels).copy()  # np.array would share the memory of a single label.
    for name in ("fit", "resting_fit"):
        result[name] = model.mirrored(result[name], SIZE)
    for name in ("expression", "teacher"):
        result[name] = result[name][..., MIRRORED_BLENDSHAPES]
    result["cover"] = result["cover"][..., MIRRORED_COVER]
    for name, order in (("landmarks", list(MIRRORED_LANDMARKS)), ("irises", [1, 0])):
        result[name] = result[name][..., order, :]
        result[name][..., 0] = SIZE - 1 - result[name][..., 0]
    return result
