"""Make the tables in ddfa_rt/morphable/data/. Needs the [train] extra.

python tools/make_mesh_data.py regions
python tools/make_mesh_data.py head
python tools/make_mesh_data.py mediapipe --photos TRAIN_FOLDER --work WORK_FOLDER [--model FOLDER]

The last reads the Face Landmarker's points from the work folder of a training run.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import ddfa_rt
from ddfa_rt.base.arrays import Float32Array, UInt8Array
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.mesh_data import FOLDER
from ddfa_rt.training.shape.mediapipe_binding import bind_mediapipe
from ddfa_rt.training.shape.named_regions import named_regions

EVERY = 20  # Of the photos.


def labelled(photos: Path, work: Path) -> Iterator[tuple[UInt8Array, Float32Array]]:
    with np.load(work / "landmarker.npz") as archive:
        names = iter(archive["names"].tolist())
    for path in sorted((work / "landmarker").glob("*.npz")):
        with np.load(path) as shard:
            rows = list(zip(shard["points"][:, 0], names, strict=False))
        for points, name in rows[::EVERY]:
            if np.isfinite(points).all():
                yield ddfa_rt.read_image(photos / name), points


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", choices=["regions", "head", "mediapipe"])
    for option in ("--photos", "--work", "--model"):
        parser.add_argument(option, type=Path)
    arguments = parser.parse_args()
    model = open_model(arguments.model).face_model
    arrays: dict[str, Any]
    if arguments.table == "regions":
        arrays = named_regions(model)
    elif arguments.table == "head":
        from ddfa_rt.training.shape.heads import Heads
        from ddfa_rt.training.shape.settings import FaceModelSettings
        from ddfa_rt.training.shape.whole_head import whole_head

        source = Heads(FaceModelSettings())
        arrays = whole_head(model, source.reference, source.triangles, source.expressions())
    elif arguments.photos and arguments.work:
        arrays = bind_mediapipe(labelled(arguments.photos, arguments.work), arguments.model)
    else:
        parser.error("mediapipe needs --photos and --work")
    np.savez_compressed(FOLDER / f"{arguments.table}.npz", **arrays)


if __name__ == "__main__":
    main()
