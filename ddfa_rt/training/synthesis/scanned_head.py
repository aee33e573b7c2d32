"""ICT-FaceKit's scan-based head, in our axes: fitted to the face in a photo, and moved by our blendshapes."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray, Int32Array
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.regions import INNER_LIPS, LIDS, channels

IDENTITY_MODES = 40
# How much of ICT's shape a blendshape of 1 is, so that 1 is a real face's extreme.
TRAVEL = {
    **{"browDown": 1.4, "browInnerUp": 1.4, "browOuterUp": 0.9, "eyeWide": 1.15, "eyeSquint": 1.1, "noseSneer": 0.9},
    **{"mouthFrown": 1.2, "mouthStretch": 1.15, "mouthPucker": 1.15, "mouthUpperUp": 0.85, "mouthLowerDown": 1.1},
    **{"mouthLeft": 0.8, "mouthRight": 0.8, "mouthRollLower": 0.8, "mouthRollUpper": 0.8, "mouthShrugLower": 0.8},
}
# What comes with an action on a real face, and not in ICT's shape for it.
ALSO = {"mouthPress": {"mouthRollLower": 0.13, "mouthRollUpper": 0.17}, "mouthPucker": {"mouthSmile": -0.12}}
UPPER_LASHES = (slice(0, 114), slice(684, 798))  # Within ICT's lashes: one layer on each eye.
PUPILS_OFF_CENTRE_MM = ((0.9, -0.5), (-0.9, -0.5))  # Where the teacher puts them on resting faces.
IRIS_DEPTH_MM = 11.5  # From the centre of an eye's turning to the plane of its iris.


class ScannedHead:
    """Vertex arrays are (V, ...) over the front of the head. The masks say what each vertex is part of."""

    def __init__(self, file: Path, model: FaceModel) -> None:
        with np.load(file) as archive:
            ict = dict(archive)
        parts = dict(zip(ict["part_names"].tolist(), (np.arange(*span) for span in ict["part_ranges"]), strict=True))
        matrix, shift = geometry.similarity(ict["mean"][ict["landmarks"][17:]], model.landmarks.mean[17:])
        mean = ict["mean"] @ matrix.T + shift
        lashes = np.concatenate([parts["lashes"][layer] for layer in UPPER_LASHES])
        eyeballs = [parts["left_sclera"], parts["right_sclera"]]
        wanted = np.isin(np.arange(len(mean)), np.concatenate([np.arange(parts["teeth"][-1] + 1), *eyeballs, lashes]))
        wanted &= (mean[:, 2] < 95) & (mean[:, 1] < 150)
        wanted[np.concatenate([parts["teeth"], parts["gums_and_tongue"]])] &= (
            mean[np.concatenate([parts["teeth"], parts["gums_and_tongue"]]), 2] < 12
        )
        kept, number = np.flatnonzero(wanted), (np.cumsum(wanted) - 1).astype(np.int32)

        def mask(*vertices: np.ndarray) -> BoolArray:
            return np.isin(kept, np.concatenate(vertices))

        self.mean: Float32Array = mean[kept].astype(np.float32)
        self.landmarks: Int32Array = number[ict["landmarks"]]
        self.skin, self.teeth = mask(parts["face"], parts["head_and_neck"]), mask(parts["teeth"])
        self.flesh = mask(parts["mouth_socket"], parts["gums_and_tongue"])
        self.eyeballs, self.lashes = np.array([mask(eyeball) for eyeball in eyeballs]), mask(lashes)
        triangles = number[ict["triangles"][wanted[ict["triangles"]].all(1)]]
        self.triangles, cards = triangles[~self.lashes[triangles[:, 0]]], triangles[self.lashes[triangles[:, 0]]]
        self.lash_triangles = np.concatenate([cards, cards[:, ::-1]])
        self.lash_reach_mm = KDTree(self.mean[self.skin]).query(self.mean[self.lashes])[0].astype(np.float32)
        self._identity = (ict["identity"][:IDENTITY_MODES, kept] @ matrix.T).astype(np.float32)
        shapes = dict(zip(ict["expression_names"].tolist(), ict["expressions"][:, kept] @ matrix.T, strict=True))
        self.actions = _actions(shapes)
        self._add_tongue()
        self._bending = _bending(self.mean, self.mean[self.landmarks])
        x, y, z = (self.mean - self.mean[self.landmarks[66]]).T
        drops = self.actions[BLENDSHAPES.index("jawOpen"), :, 1]
        lips = np.exp(-((y / 14) ** 2) - (z / 28) ** 2) * ~(self.teeth | self.tongue)
        flanks = np.exp(-(((np.abs(x) - 17) / 7) ** 2))
        # ICT's open mouth is a V. Most real ones are rounder, and many are wider.
        self._rounding = (
            np.column_stack([x / 4 * np.exp(-((x / 34) ** 2)), flanks * (drops - 11) / 2.2, 0 * x]) * lips[:, None]
        )

    def _add_tongue(self) -> None:
        """ICT's tongue cannot leave the mouth. This one is an ellipsoid that lies in it and moves with the jaw."""
        rings, around = 16, 14
        along, angle = np.meshgrid(np.linspace(0, np.pi, rings), np.arange(around) * 2 * np.pi / around, indexing="ij")
        x, y, z = np.sin(along) ** 0.6 * np.cos(angle), np.sin(along) ** 0.6 * np.sin(angle), -np.cos(along)
        y += 0.5 * np.exp(-((x / 0.25) ** 2)) * (y < 0)  # The groove down its middle.
        points = np.stack([19 * x, 40 + 4.5 * y, -2 + 27 * z], -1).reshape(-1, 3)
        number = len(self.mean) + np.arange(len(points), dtype=np.int32).reshape(rings, around)
        beside = np.roll(number, -1, 1)
        quads = np.stack([number[:-1], beside[:-1], number[1:], number[1:], beside[:-1], beside[1:]], -1)
        self.triangles = np.concatenate([self.triangles, quads.reshape(-1, 3)])
        jaw = np.flatnonzero(self.teeth & (self.actions[BLENDSHAPES.index("jawOpen"), :, 1] > 3))
        carriers = jaw[KDTree(self.mean[jaw]).query(points * [0, 1, 1])[1]]
        actions, tip = self.actions[:, carriers], (1 - z.ravel()) / 2
        actions[BLENDSHAPES.index("tongueOut")] = np.column_stack([0 * tip, 19 * tip**4 - 7, -16 - 17 * tip])
        self.actions = np.concatenate([self.actions, actions], 1)
        self._identity = np.concatenate([self._identity, self._identity[:, carriers]], 1)
        self.mean = np.concatenate([self.mean, points], dtype=np.float32)
        self.skin, self.teeth, self.flesh, self.lashes = (
            np.pad(mask, (0, len(points))) for mask in (self.skin, self.teeth, self.flesh, self.lashes)
        )
        self.eyeballs = np.pad(self.eyeballs, ((0, 0), (0, len(points))))
        self.tongue = np.arange(len(self.mean)) >= number[0, 0]

    def reshaped(self, head: Float32Array, deviation: float, random: np.random.Generator) -> Float32Array:
        """A slightly different person, so that no network can learn a sitter's proportions by heart."""
        return head + np.tensordot(random.normal(0, deviation, IDENTITY_MODES).astype(np.float32), self._identity, 1)

    def fitted(self, targets: FloatArray, sight: FloatArray, used: BoolArray) -> Float32Array:
        """A head whose landmarks lie on the (68, 3) targets that are used, as seen along the (3,) line of sight."""
        points = self.mean[self.landmarks]
        free = [*np.broadcast_to(30 * np.eye(3)[:, None], (3, *points.shape)), 0.05 * points]
        basis = np.concatenate([self._identity[:, self.landmarks], free])
        weights = np.where(np.arange(68) < 17, 0.35, 0.6)[:, None] * used[:, None]
        design = (basis * weights).reshape(len(basis), -1)
        amounts = np.linalg.solve(
            design @ design.T + np.eye(len(basis)), design @ ((targets - points) * weights).ravel()
        )
        head = self.mean * (1 + 0.05 * amounts[-1]) + 30 * amounts[-4:-1]
        head += np.tensordot(amounts[:IDENTITY_MODES].astype(np.float32), self._identity, 1)
        misses = (targets - head[self.landmarks]) * used[:, None]
        misses -= np.outer(misses @ sight, sight)
        return np.asarray(head + self._bending @ misses.astype(np.float32), np.float32)

    def eye_centres(self, head: Float32Array) -> FloatArray:
        """(2, 3): what each eye turns about, which is a little in front of the middle of ICT's large eyeballs."""
        boxes = np.array([(ball.min(0), ball.max(0)) for ball in (head[eyeball] for eyeball in self.eyeballs)])
        return np.column_stack([boxes.mean(1)[:, :2] + PUPILS_OFF_CENTRE_MM, boxes[:, 0, 2] + 3.5 + IRIS_DEPTH_MM])

    def moved(self, head: Float32Array, expression: Float32Array, random: np.random.Generator) -> Float32Array:
        """The head with this expression, which it changes only to lift an upper lip that the lower one pushes."""
        manner = np.exp(random.normal(0, 0.1, (len(expression), 1)) + random.normal(0, 0.12, (len(expression), 3)))
        for name in ("mouthClose", "jawOpen"):
            manner[BLENDSHAPES.index(name)] = 1
        amounts, blinks = expression[:, None] * manner, channels("eyeBlink")
        points, actions = head[self.landmarks], self.actions[:, self.landmarks]
        amounts[blinks] = 0
        for side, (upper, lower) in enumerate(LIDS):
            # The lids of a narrow eye travel less, nothing but a blink shuts them, and a blink of 1 just does.
            closing = (actions[:, upper, 1] - actions[:, lower, 1]).mean(1)
            resting = (points[lower, 1] - points[upper, 1]).mean()
            narrowing = closing * amounts[:, 1] > 0.02
            narrowed = (closing * amounts[:, 1])[narrowing].sum()
            amounts[narrowing & _OF_EYE[side]] *= min(
                resting / closing[blinks[side]], 1, 0.56 * resting / max(narrowed, 1e-3)
            )
            gap = resting - closing @ amounts[:, 1]
            amounts[blinks[side]] = expression[blinks[side]] * 1.03 * max(gap, 0) / closing[blinks[side]]
        upper, lower = (points + np.einsum("ad,apd->pd", amounts, actions))[INNER_LIPS, 1].mean(1)
        shrug = BLENDSHAPES.index("mouthShrugUpper")
        lift = np.clip((upper - lower - 0.5) / -actions[shrug, 62, 1], 0, 1 - expression[shrug])
        amounts[shrug] += lift
        expression[shrug] += lift
        result = _added(head, self.actions, amounts.astype(np.float32))
        if (gape := expression[BLENDSHAPES.index("jawOpen")] - expression[BLENDSHAPES.index("mouthClose")]) > 0:
            result += self._rounding * (gape * random.uniform([-0.3, 0.2, 0], 1.2)).astype(np.float32)
        return result


_OF_EYE = np.array(
    [[name.endswith(side) and name[:3] in ("eye", "che") for name in BLENDSHAPES] for side in ("Left", "Right")]
)


def _actions(shapes: dict[str, FloatArray]) -> Float32Array:
    """(52, V, 3) from ICT's shapes, which split more of them by side."""

    def shape(name: str) -> FloatArray:
        action, side = (
            (name[: -len(s)], f"_{s[0]}") if name.endswith(s := "Left") or name.endswith(s := "Right") else (name, "")
        )
        found = [name] if name in shapes else [action + side] if side else [f"{name}_L", f"{name}_R"]
        found += [f"cheekRaiser{side}"] if action == "cheekSquint" else []
        return sum((shapes[key] for key in found if key in shapes), np.zeros_like(shapes["jawOpen"]))

    actions = np.array([shape(name) for name in BLENDSHAPES], np.float32)
    plain = actions.copy()
    for action, share in TRAVEL.items():
        actions[channels(action)] *= share
    for action, others in ALSO.items():
        for other, share in others.items():
            actions[channels(action)] += share * plain[channels(other)].sum(0)
    return actions


def _bending(vertices: Float32Array, points: Float32Array) -> Float32Array:
    """(V, P) weights that carry moves of the points smoothly over the vertices, near and far."""

    def likeness(first: Float32Array) -> FloatArray:
        distances = cdist(first, points)
        return np.exp(-((distances / 32) ** 2)) + 0.15 * np.exp(-((distances / 9) ** 2))

    return np.asarray(likeness(vertices) @ np.linalg.inv(likeness(points) + 0.004 * np.eye(len(points))), np.float32)


@kernel
def _added(head: Float32Array, actions: Float32Array, amounts: Float32Array) -> Float32Array:
    result = head.copy()
    for action in range(len(actions)):
        x, y, z = amounts[action]
        if x != 0:
            for vertex in range(len(head)):
                result[vertex, 0] += x * actions[action, vertex, 0]
                result[vertex, 1] += y * actions[action, vertex, 1]
                result[vertex, 2] += z * actions[action, vertex, 2]
    return result


@kernel
def relief(vertices: Float32Array, triangles: Int32Array) -> Float32Array:
    """(V, 4): each vertex's normal, then how hollow the surface is there, as a curvature in 1/mm."""
    sums = np.zeros((len(vertices), 7), np.float32)
    for t in range(len(triangles)):
        a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        ux, uy, uz = vertices[b, 0] - vertices[a, 0], vertices[b, 1] - vertices[a, 1], vertices[b, 2] - vertices[a, 2]
        vx, vy, vz = vertices[c, 0] - vertices[a, 0], vertices[c, 1] - vertices[a, 1], vertices[c, 2] - vertices[a, 2]
        nx, ny, nz = uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx
        for corner, x, y, z in ((a, ux, uy, uz), (b, vx - ux, vy - uy, vz - uz), (c, -vx, -vy, -vz)):
            for k, value in enumerate((nx, ny, nz, x, y, z, x * x + y * y + z * z)):
                sums[corner, k] += value
    result = np.empty((len(vertices), 4), np.float32)
    for vertex in range(len(vertices)):
        row = sums[vertex]
        inverse = np.float32(1) / np.sqrt(row[0] * row[0] + row[1] * row[1] + row[2] * row[2] + np.float32(1e-12))
        for k in range(3):
            result[vertex, k] = row[k] * inverse
        result[vertex, 3] = 2 * (row[0] * row[3] + row[1] * row[4] + row[2] * row[5]) * inverse / (row[6] + 6)
    return result
