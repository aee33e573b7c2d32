"""Sprites of a hand and forearm, posed and rendered from a glTF mesh that is rigged with WebXR's joints."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pygltflib
from scipy.spatial.transform import Rotation

from ddfa_rt.base import geometry, rasteriser
from ddfa_rt.base.arrays import FloatArray, Int32Array
from ddfa_rt.training.synthesis.sprites import SPRITE_MM, Sprite, filled, noise, rounded_box, stroke

FINGERS = ("index", "middle", "ring", "pinky")
DIGITS = [
    [f"thumb-{part}" for part in ("metacarpal", "phalanx-proximal", "phalanx-distal", "tip")],
    *(
        [f"{finger}-finger-{part}" for part in ("phalanx-proximal", "phalanx-intermediate", "phalanx-distal", "tip")]
        for finger in FINGERS
    ),
]
# How far the index, middle, ring and little fingers are curled, from 0 to 1; and how common that is.
GESTURES = {
    (0.05, 0.05, 0.05, 0.05): 0.3,  # flat
    (0.2, 0.22, 0.25, 0.25): 0.25,  # cupped
    (0.25, 0.4, 0.55, 0.65): 0.12,  # at rest
    (0.9, 0.95, 0.95, 0.95): 0.15,  # a fist
    (0.1, 0.85, 0.95, 0.95): 0.12,  # pointing
    (0.05, 0.05, 0.9, 0.9): 0.06,  # two fingers
}
FULL_CURL_RAD = np.array([1.35, 1.65, 0.95])
FOREARM_MM = 260
SKIN_ORIGIN = np.array([110, 220])  # The wrist in the maps of the skin, which have a pixel a millimetre.
SKIN_SHAPE = (500, 220)
BACK_TO_CAMERA = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_TYPES = {5121: np.uint8, 5123: np.uint16, 5125: np.uint32, 5126: np.float32}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}


@dataclass(frozen=True)
class Hand:
    """In mm in the wrist's frame. There, as at each joint, -z runs towards the fingertips and y out of the back."""

    vertices: FloatArray  # (V, 3)
    triangles: Int32Array  # (T, 3)
    weights: FloatArray  # (V, joints)
    joints: FloatArray  # (joints, 4, 4), from each joint's frame
    digits: np.ndarray  # (5, 4) joints, from the thumb to the little finger and from the knuckle to the tip

    @classmethod
    def load(cls, path: Path) -> "Hand":
        file = pygltflib.GLTF2().load(str(path))

        def read(number: int) -> np.ndarray:
            accessor = file.accessors[number]
            start = (file.bufferViews[accessor.bufferView].byteOffset or 0) + (accessor.byteOffset or 0)
            count = accessor.count * _WIDTHS[accessor.type]
            values: np.ndarray = np.frombuffer(file.binary_blob(), _TYPES[accessor.componentType], count, start)
            return values.reshape(accessor.count, -1)

        names = [file.nodes[node].name for skin in file.skins[:1] for node in skin.joints]
        if missing := {"wrist"}.union(*DIGITS).difference(names):
            raise ValueError(f"{path} is not a hand with WebXR's joints: it has no {min(missing)}.")
        mesh = file.meshes[0].primitives[0]
        to_joints = read(file.skins[0].inverseBindMatrices).reshape(-1, 4, 4).transpose(0, 2, 1).astype(float)
        to_joints[:, :3, 3] *= 1000
        to_wrist = to_joints[names.index("wrist")]
        # The file splits vertices along its texture's seams, which would show in the shading.
        points, kept, welded = np.unique(read(mesh.attributes.POSITION), axis=0, return_index=True, return_inverse=True)
        vertices = 1000 * points @ to_wrist[:3, :3].T + to_wrist[:3, 3]
        weights = np.zeros((len(kept), len(names)))
        bones = np.arange(len(kept))[:, None], read(mesh.attributes.JOINTS_0)[kept]
        np.add.at(weights, bones, read(mesh.attributes.WEIGHTS_0)[kept])
        stump = vertices[:, 2] > vertices[:, 2].max() - 9
        vertices[stump] = vertices[stump] * [1.6, 1.9, 1] + [0, 0, FOREARM_MM]
        triangles = welded.ravel()[read(mesh.indices).reshape(-1, 3)].astype(np.int32)
        digits = np.array([[names.index(name) for name in digit] for digit in DIGITS])
        return cls(vertices, triangles, weights, to_wrist @ np.linalg.inv(to_joints), digits)

    def posed(self, random: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        """The vertices and the joints' places in a random gesture."""
        curls = random.choice(list(GESTURES), p=list(GESTURES.values())) + random.normal(0, 0.05, 4)
        turns = np.zeros((5, 3, 3))
        turns[1:, :, 0] = -curls[:, None] * FULL_CURL_RAD * random.uniform(0.75, 1.15, 3)
        side = np.sign(self.joints[self.digits[0, 3], 0, 3])
        spread = random.uniform(-0.07, -0.02) if random.random() < 0.65 else random.uniform(-0.02, 0.14)
        turns[1:, 0, 1] = side * spread * np.array([-1.2, 0, 1.4, 2.8]) * (1 - curls)
        turns[0, :, 0] = -random.uniform(-0.1, 0.45, 3) - 0.3 * curls.mean()
        turns[0, 0, 1] = side * random.uniform(-0.1, 0.45)
        bends = np.tile(np.eye(4), (5, 3, 1, 1))
        bends[..., :3, :3] = Rotation.from_rotvec(turns.reshape(-1, 3)).as_matrix().reshape(5, 3, 3, 3)
        moves = np.tile(np.eye(4), (len(self.joints), 1, 1))
        for step in range(3):
            joints, onwards = self.joints[self.digits[:, step]], self.digits[:, step:]
            moves[onwards] = moves[onwards] @ (joints @ bends[:, step] @ np.linalg.inv(joints))[:, None]
        blended = (self.weights @ moves.reshape(-1, 16)).reshape(-1, 4, 4)
        vertices = np.einsum("vij,vj->vi", blended[:, :3, :3], self.vertices) + blended[:, :3, 3]
        past_wrist = np.clip((self.vertices[:, 2:] + 15) / 35, 0, 1)
        wrist = past_wrist * random.normal(0, [0.3, 0.15, 0.1])
        return Rotation.from_rotvec(wrist).apply(vertices), (moves @ self.joints)[:, :3, 3]

    def skin(self, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """How light the back and the palm are, seen flat: knuckles, tendons, nails and creases, perhaps a ring."""
        back, palm = np.full((2, *SKIN_SHAPE), 128, np.uint8)
        nail = random.uniform(140, 185) if random.random() < 0.85 else random.uniform(20, 250)
        places = self.joints[self.digits][..., [0, 2], 3] + SKIN_ORIGIN
        for number, digit in enumerate(places):
            along = (digit[3] - digit[2]) / np.linalg.norm(digit[3] - digit[2])
            frame = np.array([[-along[1], along[0]], along])
            across = np.array([[-7, 0], [0, 0.8], [7, 0]]) @ frame
            stroke(back, [np.array([digit[0], 0.3 * digit[0] + 0.7 * SKIN_ORIGIN])], random.uniform(128, 142), 3)
            stroke(back, [digit[[0, 0]]], random.uniform(110, 155), 11)
            for joint in digit[1:3]:
                wrinkles = [joint + 0.8 * across + step * along for step in (-3, 0, 3)]
                stroke(back, wrinkles, random.uniform(92, 120), 1)
            stroke(palm, [place + across for place in (digit[:2].mean(0), *digit[1:3])], random.uniform(70, 105), 1)
            if number:
                outline = digit[3] - along + (rounded_box(0.3) * [4.5, 6]) @ frame
                back[filled(SKIN_SHAPE, outline) > 127] = nail
                stroke(back, [outline], 105, 1)
            if number == 3 and random.random() < 0.25:
                stroke(back, [0.4 * digit[0] + 0.6 * digit[1] + 1.4 * across], random.uniform(30, 255), 3)
        knuckles = places[1:, 0]
        for shares in ([0.92, 0.85, 0.82, 0.85], [0.85, 0.72, 0.62, 0.55], [0.8, 0.6, 0.3, 0.1]):
            line = SKIN_ORIGIN + (knuckles - SKIN_ORIGIN) * np.array(shares)[:, None]
            stroke(palm, [line + random.normal(0, 1.5, (4, 2))], random.uniform(85, 115), 1)
        mottle = (1 + 0.03 * noise(SKIN_SHAPE, 12, random) + 0.02 * noise(SKIN_SHAPE, 2, random)) / 128
        return cv2.blur(back, (2, 2)) * mottle, cv2.blur(palm, (2, 2)) * mottle * random.uniform(1, 1.25)

    def sprites(self, count: int, random: np.random.Generator) -> list[Sprite]:
        """Fingers up. The anchors are the fingers' joints and the palm."""
        skins = [self.skin(random) for _ in range(count // 10 + 1)]
        backness = geometry.vertex_normals(self.vertices, self.triangles)[:, 1]
        flat = np.column_stack([self.vertices[:, [0, 2]] + SKIN_ORIGIN, backness])
        return [self._sprite(flat, skins[number // 10], random) for number in range(count)]

    def _sprite(self, flat: FloatArray, skin: tuple[np.ndarray, np.ndarray], random: np.random.Generator) -> Sprite:
        twist = random.normal(0, 0.6) if random.random() < 0.6 else random.uniform(-np.pi, np.pi)
        view = Rotation.from_euler("yx", [twist, random.normal(0, 0.25)]).as_matrix() @ BACK_TO_CAMERA / SPRITE_MM
        view = view * [random.uniform(0.9, 1.12), random.uniform(0.9, 1.15), 1]
        vertices, joints = (points @ view.T for points in self.posed(random))
        corner = vertices.min(0) - 20
        vertices, joints = vertices - corner, joints - corner
        shape = int(vertices[:, 1].max()) + 2, int(vertices[:, 0].max()) + 20
        normals = geometry.vertex_normals(vertices, self.triangles)
        lamp = random.normal([0, -0.3, -1], [0.55, 0.45, 0.1])
        lamp /= np.linalg.norm(lamp)
        halfway = (lamp - [0, 0, 1]) / np.linalg.norm(lamp - [0, 0, 1])
        ambient = random.uniform(0.25, 0.65)
        light = ambient * (0.75 - 0.25 * normals[:, 2]) + (1.1 - ambient) * np.maximum(normals @ lamp + 0.2, 0) / 1.2
        light += random.uniform(0, 0.25) * np.maximum(normals @ halfway, 0) ** 14
        lit, depth = rasteriser.render(vertices, self.triangles, np.tile(light[:, None], 3), shape)
        x, y, backness = cv2.split(rasteriser.render(vertices, self.triangles, flat, shape)[0])
        back, palm = (cv2.remap(side, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for side in skin)
        opacity = (depth < rasteriser.FAR).astype(np.float32)
        # Little light reaches what lies deeper than its surroundings, as between fingers.
        depth = np.where(opacity, depth, 0)
        around = cv2.blur(depth, (9, 9)) / (cv2.blur(opacity, (9, 9)) + 1e-6)
        shade = lit[..., 0] * (1 - np.clip((depth - around) * random.uniform(0.05, 0.12), 0, 0.6))
        toned = shade * (palm + (back - palm) * np.clip(0.5 + 1.5 * backness, 0, 1))
        sleeve = y > SKIN_ORIGIN[1] + (random.uniform(5, 90) if random.random() < 0.5 else np.inf)
        cloth = shade * random.uniform(10, 230) * (1 + 0.12 * noise(shape, (7, 25), random))
        knuckles = joints[self.digits[1:, 0]]
        middle = [(3 * knuckles - corner) / 4, (2 * knuckles[1:3] - corner) / 3]
        anchors = np.vstack([*joints[self.digits[1:, :2]], *joints[self.digits[1:3, 2:]], *middle])
        smear = int(random.integers(4, 16)) if random.random() < 0.18 else 1
        return Sprite.of(opacity, anchors[:, :2], random, toned=toned * ~sleeve, grey=cloth * sleeve, smear=smear)
