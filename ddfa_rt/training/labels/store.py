"""Decoded photos in a file, so that memory does not grow with their number."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from tqdm import tqdm

from ddfa_rt.base.arrays import UInt8Array
from ddfa_rt.training.workspace import Workspace


class PhotoStore(Sequence[UInt8Array]):
    """Read-only images over `work/decoded/<name>.bin`, which the system pages in and out. Safe to delete."""

    def __init__(self, workspace: Workspace, name: str, photos: list[str], read: Callable[[str], UInt8Array]) -> None:
        pixels, index = f"decoded/{name}.bin", f"decoded/{name}.npz"
        wanted: dict[str, Any] = {"names": np.array(photos), "longest_side": workspace.longest_side}
        whole = (workspace.work / pixels).exists() and (workspace.work / index).exists()
        stored = workspace.load(index, "") if whole else {}
        if not all(np.array_equal(stored.get(key, []), value) for key, value in wanted.items()):
            (workspace.work / index).unlink(missing_ok=True)
            shapes = []
            with workspace.writing(pixels) as path, path.open("wb") as file:
                for photo in tqdm(photos, name, disable=None):
                    image = read(photo)
                    file.write(image.tobytes())
                    shapes.append(image.shape)
            workspace.save(index, shapes=shapes, **wanted)
        self.shapes: np.ndarray = workspace.load(index, "", ["shapes"])["shapes"]
        self._starts = np.concatenate([[0], self.shapes.prod(1).cumsum()])
        self._pixels = np.asarray(np.memmap(workspace.work / pixels, np.uint8, "r"))

    def __len__(self) -> int:
        return len(self.shapes)

    def __getitem__(self, number: Any) -> Any:
        number = range(len(self))[operator.index(number)]
        return self._pixels[self._starts[number] : self._starts[number + 1]].reshape(self.shapes[number])
