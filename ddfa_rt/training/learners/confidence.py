"""Calibrate the confidence of a fit from a caller's box, on photos whose boxes are moved so that many fits fail."""

from collections import Counter
from pathlib import PurePosixPath

import cv2
import numpy as np
from scipy.optimize import isotonic_regression

from ddfa_rt.aligner import Aligner
from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, FloatArray
from ddfa_rt.training.learners.settings import BoxTrialSettings
from ddfa_rt.training.workspace import Workspace


def trials(
    workspace: Workspace, aligner: Aligner, settings: BoxTrialSettings, random: np.random.Generator
) -> tuple[FloatArray, BoolArray]:
    """Each fit's confidence, and whether it is right. Tight crops have no surroundings, so all are set in scenes."""
    names, scenes = workspace.photos(), workspace.scenes()
    counts = Counter(folders := [PurePosixPath(name).parent for name in names])
    chances = np.array([1 / counts[folder] for folder in folders]) / len(counts)
    stated, right = [], []
    for name in random.choice(names, min(settings.photos, len(names)), replace=False, p=chances):
        photo = workspace.read(name)
        faces = aligner.align(photo)
        if len(faces) != 1 or faces[0].confidence < settings.least_confidence:
            continue
        size = float(geometry.box_size(np.array(faces[0].box)))
        margin = round(size)
        image = cv2.copyMakeBorder(photo, margin, margin, margin, margin, cv2.BORDER_REPLICATE)
        if scenes:
            image = cv2.resize(workspace.read(random.choice(scenes)), image.shape[1::-1])
            image[margin:-margin, margin:-margin] = photo
        moves = random.uniform(-1, 1, (settings.boxes_a_photo, 2)) * settings.farthest * size
        for face in aligner.align(image, np.tile(moves, 2) + faces[0].box + margin):
            miss = np.linalg.norm(face.landmarks[:, :2] - margin - faces[0].landmarks[:, :2], axis=1).mean()
            stated.append(face.confidence)
            right.append(miss < settings.right_within * size)
    return np.array(stated), np.array(right, bool)


def box_calibration(stated: FloatArray, right: BoolArray, knots: int = 11) -> tuple[float, ...]:
    """`Architecture.box_calibration`: the rising broken line that fits best. With few trials it changes little."""
    places = np.linspace(0, 1, knots)
    stated, wanted = np.append(stated, places), np.append(right.astype(float), places)
    hats = np.maximum(1 - np.abs(stated[:, None] - places) * (knots - 1), 0)
    shares = isotonic_regression(np.linalg.lstsq(hats, wanted)[0], weights=hats.sum(0)).x
    return tuple(shares.clip(0, 1).round(3).tolist())
