"""Read the labelled sets. docs/benchmarks.md describes the folder that holds them."""

import csv
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import ddfa_rt
from ddfa_rt.base.arrays import BoolArray, UInt8Array

CROP_PX, GREY = 160, 110
CROP_BOX = tuple(CROP_PX * edge for edge in (0.5, 0.5, 1.5, 1.5))  # Where `read_crop` puts the face.


@dataclass(frozen=True)
class CodedFace:
    path: Path  # A tight crop, for `read_crop`.
    units: frozenset[int]  # FACS action units, on either side; none for a neutral frame.
    neutral: Path | None = None  # The same person at rest, where the set has that.


@dataclass(frozen=True)
class BlinkClip:
    path: Path
    frames: np.ndarray  # (N,) the numbers of the frames that have labels
    blink_ids: np.ndarray  # (N,) -1 outside a blink
    shut: BoolArray  # (N,) either eye is fully shut


def table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def labelled(folder: Path) -> tuple[list[UInt8Array], dict[str, Any]]:
    """The photos and arrays of one set that has a `labels.npz`."""
    with np.load(folder / "labels.npz") as labels:
        return [ddfa_rt.read_image(folder / name) for name in labels["files"]], dict(labels)


def padded(image: UInt8Array, share: float = 0.3) -> UInt8Array:
    border = round(share * len(image))
    return np.pad(image, ((border, border), (border, border), (0, 0)), constant_values=GREY)


def read_crop(path: Path) -> UInt8Array:
    """A tight crop, enlarged and padded by half, with its face in `CROP_BOX`."""
    enlarged = cv2.resize(ddfa_rt.read_image(path), (CROP_PX, CROP_PX), interpolation=cv2.INTER_CUBIC)
    return padded(np.asarray(enlarged, np.uint8), 0.5)


def london_fronts(folder: Path) -> list[UInt8Array]:
    """A frontal portrait of each person."""
    return [ddfa_rt.read_image(path) for path in sorted((folder / "london").iterdir()) if "front" in path.name]


def faceless_scenes(folder: Path, count: int) -> list[UInt8Array]:
    """WIDER's photos, with their faces painted out."""
    scenes = []
    for file, boxes in list(json.loads((folder / "wider/boxes.json").read_text()).items())[:count]:
        scenes.append(photo := ddfa_rt.read_image(folder / "wider" / file))
        for x0, y0, x1, y1 in np.array(boxes, int).reshape(-1, 4).clip(0):
            photo[y0:y1, x0:x1] = photo.mean((0, 1))
    return scenes


def units_in(code: str) -> frozenset[int]:
    """The numbers in a code such as "1+L12+25"."""
    return frozenset(map(int, re.findall(r"\d+", code)))


def raf_au(folder: Path) -> list[CodedFace]:
    rows = table(folder / "raf_au/labels.csv")
    return [CodedFace(folder / "raf_au" / row["file"], units_in(row["aus"])) for row in rows]


def ckplus(folder: Path) -> list[CodedFace]:
    """The peaks, then their neutral frames in the same order."""
    rows, root = table(folder / "ckplus/labels.csv"), folder / "ckplus"
    peaks = [CodedFace(root / row["peak"], units_in(row["aus"]), root / row["neutral"]) for row in rows]
    return peaks + [CodedFace(root / row["neutral"], frozenset(), root / row["neutral"]) for row in rows]


def zju_blinks(folder: Path) -> list[BlinkClip]:
    clips = defaultdict(list)
    for row in table(folder / "zju_blinks/labels.csv"):
        shut = "C" in (row["left_closed"], row["right_closed"])
        clips[row["file"]].append((int(row["frame"]), int(row["blink_id"]), shut))
    columns = {name: np.array(rows).T for name, rows in clips.items()}
    return [BlinkClip(folder / "zju_blinks" / name, at, ids, shut > 0) for name, (at, ids, shut) in columns.items()]
