"""Re-expression: give a resting face in a photo any expression, gaze and further turn, with an exact label.

The scanned head is fitted to the photo and moved, and each pixel is fetched from where its skin lay in the photo. What
the photo cannot show is drawn: teeth, tongue, shut lids, lashes, eyeballs, furrows and the change of shading.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, FloatArray, Int32Array, UInt8Array
from ddfa_rt.base.rasteriser import FAR, render
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.layout import JAW_POINTS
from ddfa_rt.morphable.regions import INNER_LIPS, LIDS, channels
from ddfa_rt.morphable.regions import MOUTH as MOUTH_POINTS
from ddfa_rt.networks.architecture import CloseLook
from ddfa_rt.training.labels.close_ups import SIZE
from ddfa_rt.training.labels.real_expressions import gaze_of
from ddfa_rt.training.synthesis import eyeballs, profiling, wrinkles
from ddfa_rt.training.synthesis.scanned_head import ScannedHead, relief
from ddfa_rt.training.synthesis.settings import CanvasSettings

FINER = 1.5  # Rendered this much larger and then shrunk, so that the edges of lids and lips are not stepped.
CANVAS = round(FINER * SIZE)
# What is interpolated over the mesh.
SHIFT, RESTING, GAIN, PAINT, OPACITY, CAVITY = slice(0, 2), slice(2, 4), 4, 5, 6, 7
MOUTH, EYE = 1, -1  # Values of CAVITY.


@dataclass(frozen=True)
class Sitter:
    """A resting face, ready to be moved."""

    image: Float32Array  # (SIZE, SIZE)
    pose: Float32Array  # p, in the image
    head: Float32Array  # (V, 3) mm
    reshaped: Float32Array  # The same for the person who is drawn.
    relief: Float32Array  # (V, 4)
    triangles: Int32Array  # Without the skull that faces away, of which the photo says nothing.
    misses: FloatArray  # (68, 3) mm from the head's landmarks to the photo's
    light: FloatArray  # (3,) towards the lamp, in the head's frame
    blur: float  # Pixels of the canvas: how soft the photo is.
    black: float  # The photo's darkest grey level. `image` and the tones below count from it.
    skin: float
    lips: float
    eyes: eyeballs.Tones


class Reexpression:
    def __init__(self, scan: ScannedHead, model: FaceModel, look: CloseLook, furrows: wrinkles.Wrinkles) -> None:
        self._look = look
        self._scan, self._model, self._wrinkles = scan, model, furrows
        x, y, z = scan.mean.T
        points = scan.mean[scan.landmarks]
        seam = np.polyfit(points[60:68, 0], points[60:68, 1:], 4)
        seam_y, seam_z = np.polyval(seam, np.clip(x, -23, 23)[:, None]).T
        near_mouth = scan.skin * np.clip((29 - np.abs(x)) / 6, 0, 1) * (np.abs(y - seam_y) < 16) * (z < -5)
        drops = scan.actions[BLENDSHAPES.index("jawOpen"), :, 1]
        jaw = scan.actions[BLENDSHAPES.index("mouthClose"), :, 1]
        lower = np.where(np.abs(y - seam_y) < 1.2, jaw < np.interp(np.abs(x), (0, 23), (-15, -13)), y > seam_y)
        self._off_seam = near_mouth * np.where(lower, 1, -1) * np.maximum(2.4 - np.abs(y - seam_y), 0)
        self._inner_lips = (
            near_mouth * np.clip((z - seam_z + 0.5) / 2, 0, 1) * (np.abs(y - seam_y) < 7) * (np.abs(x) < 23)
        )
        self._lids = scan.skin * np.clip(scan.actions[channels("eyeBlink"), :, 1] / 3.5, 0, 1)
        self._face = ~scan.skin | ((z < 45) & (np.abs(x) < 73) & (y > -110) & (y < 95))
        self._mouth = scan.teeth | scan.flesh | scan.tongue
        self._upper_teeth = scan.teeth & (drops < 1)
        self._sockets = ~(scan.skin | self._mouth | scan.lashes)
        self._cheeks = np.flatnonzero(scan.skin & (np.abs(x) < 52) & (y > -22) & (y < 18) & (z < 0))
        self._inside = (
            scan.skin * np.clip((np.hypot(x / 95, (y - 5) / 125) - 1) * -6, 0, 1) * np.clip((50 - z) / 30, 0, 1)
        )

    def sitter(
        self, image: UInt8Array, label: np.ndarray, reshaping: float, random: np.random.Generator, *, keeps_mouth: bool
    ) -> Sitter:
        """With `keeps_mouth`, the photo's mouth may be open: it is carried along as skin, and must not be moved."""
        scan, pose = self._scan, label["fit"]
        targets = self._model.landmarks.in_image(pose)
        targets[:, :2] = label["landmarks"]
        rotation = geometry.rotation(pose)
        targets = (targets - [*pose[4:6], 0]) @ rotation / geometry.pixels_per_mm(pose)
        head = scan.fitted(targets, rotation[2], ~(np.isin(np.arange(68), MOUTH_POINTS) & keeps_mouth))
        black = 0.8 * float(np.percentile(image[::3, ::3], 0.5))
        shape, pixels, grey = relief(head, scan.triangles), geometry.project(pose, head), image - np.float32(black)
        cheeks = self._cheeks[shape[self._cheeks, :3] @ rotation[2] < -0.3]
        levels, skin = _levels(grey, pixels[cheeks]), float(np.median(_levels(grey, pixels[cheeks])))
        normals = shape[cheeks, :3] - shape[cheeks, :3].mean(0)
        light = np.linalg.solve(normals.T @ normals / len(cheeks) + 0.03 * np.eye(3), normals.T @ levels / len(cheeks))
        misses = targets - head[scan.landmarks]
        misses -= np.outer(misses @ rotation[2], rotation[2])
        misses[:JAW_POINTS] = targets[:JAW_POINTS] - head[scan.landmarks[:JAW_POINTS]]
        points = label["landmarks"]
        lips = _levels(grey, (points[[50, 51, 52, 56, 57, 58]] + points[[61, 62, 63, 65, 66, 67]]) / 2).mean()
        tones = eyeballs.tones(grey, points, label["irises"], skin)
        shown = ((shape[:, :3] @ rotation[2] < -0.1) | self._face) & ~(
            (self._mouth | (self._inner_lips > 0.5)) & keeps_mouth
        )
        triangles = scan.triangles[shown[scan.triangles].all(1)]
        reshaped, blur = scan.reshaped(head, reshaping, random), np.clip(0.1 / sharpness(image), 0.5, 2.2)
        return Sitter(
            grey,
            pose,
            head,
            reshaped,
            shape,
            triangles,
            misses,
            light / max(skin, 10),
            float(blur),
            black,
            skin,
            float(lips),
            tones,
        )

    def render(
        self, sitter: Sitter, expression: Float32Array, pose: Float32Array, new_eyes: bool, random: np.random.Generator
    ) -> tuple[UInt8Array, FloatArray, FloatArray]:
        """The picture, its (68, 2) landmarks and its (2, 3) irises. The irises are NaN if the photo's are kept."""
        scan = self._scan
        head = scan.moved(sitter.reshaped, expression, random)
        head[self._upper_teeth, 1] += random.normal(0.3, 1.1)
        fine = _enlarged(pose)
        source, target = geometry.project(sitter.pose, sitter.head), geometry.project(fine, head)
        light = sitter.light + random.normal([0, -0.35, -0.25], 0.22)
        values = self._vertex_values(sitter, head, expression, pose, light, random)
        values[:, SHIFT] = _enlarged_points(self._texture_points(sitter, head, pose)) - target[:, :2]
        values[self._mouth, SHIFT] = values[scan.landmarks[57], SHIFT]  # Lest the background follow the tongue.
        drawn, depth = render(target, sitter.triangles, values, (CANVAS, CANVAS))
        planes, on_head = cv2.split(drawn), depth < FAR
        shift, _ = profiling.with_background(
            drawn[..., SHIFT], on_head, _enlarged_points(source[scan.skin & (scan.mean[:, 1] < 75)]),
            turned=abs(_yaw(pose) - _yaw(sitter.pose)) > 12,
        )  # fmt: skip
        warped = cv2.remap(
            sitter.image, (shift + 0.5) / FINER - 0.5, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        image: np.ndarray = warped + planes[OPACITY] * (planes[PAINT] - warped)
        furrows = self._wrinkles.shading(expression, light / np.linalg.norm(light), random)
        furrows *= np.exp(random.normal(-0.25, 0.45)) * (random.random() > 0.08)
        cavity = planes[CAVITY]
        change = (
            planes[GAIN]
            + cv2.remap(furrows, planes[RESTING.start], planes[RESTING.start + 1], cv2.INTER_LINEAR)
            * (cavity == 0)
            * on_head
        )
        mouth = (cavity > 0.5).astype(np.float32)
        change -= mouth * random.uniform(0.6, 2.2) * (1 - cv2.GaussianBlur(np.roll(mouth, 1, 0), (0, 0), 1.8))
        image *= cv2.exp(np.minimum(change, 0.25))
        irises = np.full((2, 3), np.nan)
        if new_eyes:
            irises = eyeballs.draw(
                image,
                cavity < -0.5,
                scan.eye_centres(sitter.reshaped),
                gaze_of(expression[None], self._look)[0],
                fine,
                sitter.eyes,
                random,
            )
            irises = np.column_stack([(irises[:, :2] + 0.5) / FINER - 0.5, irises[:, 2] / FINER])
        self._draw_lashes(image, target, depth, max(expression[channels("eyeBlink")].max(), 0.35 * new_eyes), random)
        image = warped + cv2.GaussianBlur(image - warped, (0, 0), sitter.blur * random.uniform(0.6, 1.1))
        small = cv2.convertScaleAbs(
            np.maximum(cv2.resize(image, (SIZE, SIZE), interpolation=cv2.INTER_AREA) + sitter.black, 0)
        )
        landmarks = geometry.project(pose, _uncrossed(head[scan.landmarks] + sitter.misses))[:, :2]
        return np.asarray(small, np.uint8), landmarks, irises

    def _texture_points(self, sitter: Sitter, head: Float32Array, pose: Float32Array) -> FloatArray:
        """(V, 2) where in the photo each vertex takes its colour."""
        upper, lower = head[self._scan.landmarks[INNER_LIPS], 1].mean(1)
        resting = sitter.head.copy()
        resting[:, 1] += self._off_seam * np.clip(
            (lower - upper - 0.5) / 3, 0, 1
        )  # Parted lips lose the seam's shadow.
        return profiling.inset_points(resting, sitter.relief[:, :3], sitter.pose, pose, CanvasSettings.inset_mm)[:, :2]

    def _vertex_values(
        self,
        sitter: Sitter,
        head: Float32Array,
        expression: Float32Array,
        pose: Float32Array,
        light: FloatArray,
        random: np.random.Generator,
    ) -> Float32Array:
        scan = self._scan
        values, shape = np.zeros((len(head), 8), np.float32), relief(head, scan.triangles)
        values[:, RESTING] = scan.mean[:, :2] + np.array([wrinkles.HALF_WIDTH, -wrinkles.TOP], np.float32)
        lighting = np.array([*light, -random.uniform(0.2, 1.3)], np.float32)
        lids = np.minimum(expression[channels("eyeBlink")] + 0.6 * expression[channels("eyeLookDown")], 1) @ self._lids
        gain = ((shape - sitter.relief) @ lighting).clip(-0.6, 0.3) * self._inside * (1 - 0.7 * lids)
        turn = abs(_yaw(pose) - _yaw(sitter.pose))
        gain += scan.skin * (shape[:, :3] @ random.normal(0, 0.05 + turn / 500, 3).astype(np.float32))
        gain += lids * 0.25 * (shape[:, :3] @ lighting[:3])
        points = head[scan.landmarks]
        upper, lower = points[INNER_LIPS, 1].mean(1)
        opening = max(float(lower - upper), 0)
        inner_lips = self._inner_lips * min(opening / 3, 1)
        values[:, OPACITY] = np.maximum(
            np.minimum(lids * random.uniform(0.9, 1.6), random.uniform(0.75, 1)), inner_lips
        )
        values[:, PAINT] = np.where(self._inner_lips > 0, sitter.lips, sitter.skin * random.uniform(0.5, 1.05))
        mouth, normals = self._mouth, shape[self._mouth, :3]
        teeth = min(sitter.skin * random.uniform(0.75, 1.3) + random.uniform(0, 70), 250)
        paint = np.where(
            scan.teeth[mouth],
            teeth,
            sitter.lips * np.where(scan.tongue[mouth], random.uniform(0.85, 1.4), random.uniform(0.7, 1.1)),
        )
        behind = np.maximum(head[mouth, 2] - points[62, 2] - 5, 0) / (random.uniform(8, 22) + 0.7 * opening)
        gain[mouth] = -behind + 0.5 * (normals @ lighting[:3]).clip(-1, 0.3) + 0.5 * (-normals[:, 2] - 0.8).clip(-1, 0)
        values[mouth, PAINT], values[mouth, OPACITY], values[mouth, CAVITY] = paint, 1, MOUTH * (behind > 0)
        values[self._sockets, CAVITY] = EYE
        values[:, GAIN] = gain
        return values

    def _draw_lashes(
        self, image: Float32Array, target: FloatArray, depth: Float32Array, share: float, random: np.random.Generator
    ) -> None:
        scan, darkness = self._scan, np.zeros((len(target), 1), np.float32)
        reach = np.exp(random.normal(0.75, 0.45))
        fringe = random.uniform(0.7, 1.3, len(scan.lash_reach_mm))
        darkness[scan.lashes, 0] = np.exp(-scan.lash_reach_mm / reach) * fringe
        drawn, nearest = render(target, scan.lash_triangles, darkness, (CANVAS, CANVAS))
        image *= cv2.exp(cv2.blur(drawn[..., 0] * (nearest < depth + 2), (2, 2)) * (-share * random.uniform(0.7, 2.8)))


def sharpness(image: UInt8Array) -> float:
    """The strength of the finest detail around a close-up's eyes, nose and mouth, against their contrast."""
    middle = image[SIZE // 4 : -SIZE // 4, SIZE // 4 : -SIZE // 4].astype(np.float32)
    return float(np.abs(np.diff(middle, 2, axis=0)).mean() / (middle.std() + 5)) + 1e-6


def _yaw(pose: Float32Array) -> float:
    return float(geometry.euler_degrees(geometry.rotation(pose))[0])


def _enlarged(pose: Float32Array) -> Float32Array:
    result = pose.copy()
    result[:4], result[4:6] = pose[:4] * np.sqrt(FINER), _enlarged_points(pose[4:6])
    return result


def _enlarged_points(points: FloatArray) -> FloatArray:
    return (points + 0.5) * FINER - 0.5


def _levels(grey: Float32Array, points: FloatArray) -> FloatArray:
    x, y = np.clip(points[:, :2] + 0.5, 0, SIZE - 1).astype(int).T
    return grey[y, x]


def _uncrossed(points: FloatArray) -> FloatArray:
    """Lids and lips that have passed each other meet halfway."""
    for upper, lower in (*LIDS, INNER_LIPS):
        overlap = np.maximum(points[upper, 1] - points[lower, 1], 0) / 2
        points[upper, 1] -= overlap
        points[lower, 1] += overlap
    return points
