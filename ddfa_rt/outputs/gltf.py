"""A take as an animated glTF: each face is a mesh with 52 morph targets, moving in front of the camera."""

import io
import pickle
import shutil
import struct
import tempfile
import warnings
import zlib
from collections.abc import Sequence
from typing import IO, Any, cast

import numpy as np
import pygltflib as gltf
from PIL import Image

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array, Int32Array
from ddfa_rt.base.pending import PathName
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.maps import GatheredTexture
from ddfa_rt.morphable.face_model import BLENDSHAPES, Points
from ddfa_rt.morphable.head import head_points
from ddfa_rt.morphable.layout import EXPRESSION, IDENTITY, PARAMETER_COUNT, SHAPE
from ddfa_rt.outputs.base import FileOutput
from ddfa_rt.outputs.meshes import Y_UP

KEY_SIZE = 1 + 3 + 4 + len(BLENDSHAPES)  # Time, position, quaternion, weights.


class _Take:
    """One face's keys, and its texture."""

    def __init__(self, first: Face, head: bool, shelf: IO[bytes]) -> None:
        self.keys = bytearray()
        self.shown: list[tuple[float, bool]] = []
        self.identity_sum = np.zeros(IDENTITY.stop - IDENTITY.start)
        self.size_ratio = first.size_ratio
        self._texture: GatheredTexture | None = GatheredTexture(head=head)  # In memory only while the face is seen.
        self._shelf = shelf
        self._shelved: tuple[int, int] | None = None  # Where a copy lies on the shelf, while it is up to date.

    def add(self, frame: Frame, face: Face, time_s: float) -> None:
        w, *axis = geometry.quaternion(face.pose.rotation)
        key = ([time_s], face.pose.position_mm * Y_UP / 1000, axis * Y_UP, [w], face.parameters[EXPRESSION])
        self.keys.extend(np.concatenate(key, dtype=np.float32).tobytes())
        self.identity_sum += face.parameters[IDENTITY]
        self._texture = self.texture()
        if self._texture.add(frame, face):
            self.size_ratio, self._shelved = face.size_ratio, None

    def texture(self) -> GatheredTexture:
        if self._texture is not None:
            return self._texture
        start, length = cast(tuple[int, int], self._shelved)
        self._shelf.seek(start)
        return cast(GatheredTexture, pickle.loads(zlib.decompress(self._shelf.read(length))))

    def shelve(self) -> None:
        if self._shelved is None:
            start = self._shelf.seek(0, io.SEEK_END)
            self._shelved = start, self._shelf.write(zlib.compress(pickle.dumps(self._texture), 1))
        self._texture = None


class GltfWriter(FileOutput):
    """An animated glTF, in metres with the camera at the origin: a textured mesh with 52 morph targets for each id.

    Its texture is gathered from the whole take. A face has no size while it is not seen.
    If none is ever seen, there is a warning and no file.

    Args:
        path: A .glb.
        head: Whether each mesh is a whole head, and not only the face.
        overwrite: Whether a file of that name may be replaced.

    Raises:
        FileExistsError: The file exists, and `overwrite` is off.
        ValueError: The name has another ending.
    """

    def __init__(self, path: PathName, *, head: bool = False, overwrite: bool = False) -> None:
        if not str(path).lower().endswith(".glb"):
            raise ValueError(f"{path} must end in .glb.")
        super().__init__(path, overwrite)
        self._head = head
        self._takes: dict[int, _Take] = {}
        self._time_s = -1.0
        self._document = gltf.GLTF2(scene=0, scenes=[gltf.Scene()], asset=gltf.Asset(generator="ddfa-rt"))
        self._seen: set[int] = set()
        self._first: Face | None = None
        # Beside the file, since the usual folder for temporary files is often in memory.
        folder = None if self._file.direct else self._file.path.parent
        self._blob, self._shelf = (tempfile.TemporaryFile(dir=folder) for _ in range(2))  # noqa: SIM115

    def _write(self, frame: Frame, faces: Sequence[Face]) -> None:
        # Keys must rise strictly, as 32-bit floats.
        self._time_s = max(frame.time_s, float(np.nextafter(np.float32(self._time_s), np.float32(np.inf))), 0)
        for face in faces:
            self._first = self._first or face
            if face.id not in self._takes:
                self._takes[face.id] = _Take(face, self._head, self._shelf)
            self._takes[face.id].add(frame, face, self._time_s)
        seen = {face.id for face in faces}
        for face_id in seen ^ self._seen:
            take = self._takes[face_id]
            if not take.shown and self._written:
                take.shown.append((0, False))
            take.shown.append((self._time_s, face_id in seen))
            if face_id not in seen:
                take.shelve()
        self._seen = seen

    def _finish(self) -> None:
        document, first = self._document, self._first
        if first is None:
            warnings.warn(f"{self._file.name} was not written: no face was seen.", stacklevel=1)
            self._file.discard()
            return
        document.animations.append(gltf.Animation(name="take"))
        model = first.face_model
        mesh, points = (first.head, head_points(model)) if self._head else (first, first._mesh_model.face)
        points = Points(points.mean - model.origin, points.basis)
        moves = points.basis[EXPRESSION.start - SHAPE.start :].reshape(len(BLENDSHAPES), -1, 3) * Y_UP / 1000
        shared: dict[str, Any] = {
            "uv": self._accessor(mesh.uv, "VEC2", gltf.ARRAY_BUFFER),
            "indices": self._accessor(
                mesh.triangles.astype(np.uint16).reshape(-1, 1), "SCALAR", gltf.ELEMENT_ARRAY_BUFFER
            ),
            "targets": [{"POSITION": self._accessor(move, "VEC3", gltf.ARRAY_BUFFER)} for move in moves],
        }
        for face_id, take in self._takes.items():
            self._add_face(f"face {face_id}", take, points, mesh.triangles, **shared)
        camera = first.camera
        lens = gltf.Perspective(
            yfov=2 * np.arctan2(camera.height or 0, 2 * (camera.fy or 0)),
            aspectRatio=(camera.width or 1) / (camera.height or 1),
            znear=0.01,
        )
        document.cameras.append(gltf.Camera(type="perspective", perspective=lens))
        document.nodes.append(gltf.Node(name="camera", camera=0))
        document.scenes[0].nodes = list(range(len(document.nodes)))
        document.buffers.append(gltf.Buffer(byteLength=self._blob.tell()))
        self._save()

    def _save(self) -> None:
        """pygltflib would hold the whole file in memory several times over."""
        text = self._document.gltf_to_json(separators=(",", ":"), indent=None).encode()
        text += b" " * (-len(text) % 4)
        size = self._blob.tell()
        if (total := 28 + len(text) + size) >= 1 << 32:
            raise ValueError(f"{self._file.name} would pass the 4 GB that a .glb can hold. Track a shorter part.")
        self._blob.seek(0)
        with self._file.path.open("wb") as file:
            file.write(struct.pack("<4sIII4s", b"glTF", 2, total, len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", size, b"BIN"))
            shutil.copyfileobj(self._blob, file)

    def _release(self) -> None:
        self._blob.close()
        self._shelf.close()

    def _add_face(
        self, name: str, take: _Take, points: Points, triangles: Int32Array, uv: int, indices: int, targets: list[Any]
    ) -> None:
        document, number = self._document, len(self._document.nodes)
        keys = np.frombuffer(take.keys, np.float32).reshape(-1, KEY_SIZE).copy()
        turns = keys[:, 4:8]
        turns[1:] *= np.cumprod(np.where((turns[1:] * turns[:-1]).sum(1) < 0, -1, 1))[:, None]  # The short way round.
        resting = np.zeros(PARAMETER_COUNT, np.float32)
        resting[IDENTITY] = take.identity_sum / len(keys)
        vertices = points.in_head(resting) * Y_UP / 1000
        normals = geometry.vertex_normals(1000 * vertices, triangles)

        picture = io.BytesIO()
        Image.fromarray(take.texture().image()[..., ::-1]).save(picture, "JPEG", quality=92)
        document.images.append(gltf.Image(bufferView=self._view(picture.getvalue()), mimeType="image/jpeg"))
        document.textures.append(gltf.Texture(source=number))
        surface = gltf.PbrMetallicRoughness(
            baseColorTexture=gltf.TextureInfo(index=number), metallicFactor=0, roughnessFactor=0.8
        )
        document.materials.append(gltf.Material(name=name, pbrMetallicRoughness=surface, alphaCutoff=None))
        position, normal = (self._accessor(values, "VEC3", gltf.ARRAY_BUFFER) for values in (vertices, normals))
        primitive = gltf.Primitive(
            attributes=gltf.Attributes(POSITION=position, NORMAL=normal, TEXCOORD_0=uv),
            indices=indices,
            material=number,
            targets=targets,
        )
        document.meshes.append(
            gltf.Mesh(
                name=name,
                primitives=[primitive],
                weights=[0.0] * len(targets),
                extras={"targetNames": list(BLENDSHAPES)},
            )
        )
        document.nodes.append(
            gltf.Node(name=name, mesh=number, translation=keys[0, 1:4].tolist(), rotation=turns[0].tolist())
        )

        times, shown = self._accessor(keys[:, :1], "SCALAR"), np.array(take.shown, np.float32)
        channels = {
            "translation": (times, self._accessor(keys[:, 1:4], "VEC3"), "LINEAR"),
            "rotation": (times, self._accessor(turns, "VEC4"), "LINEAR"),
            "weights": (times, self._accessor(keys[:, 8:].reshape(-1, 1), "SCALAR"), "LINEAR"),
            "scale": (
                self._accessor(shown[:, :1], "SCALAR"),
                self._accessor(shown[:, [1, 1, 1]] * take.size_ratio, "VEC3"),
                "STEP",
            ),
        }
        animation = document.animations[0]
        for path, (when, values, interpolation) in channels.items():
            animation.channels.append(
                gltf.AnimationChannel(
                    sampler=len(animation.samplers), target=gltf.AnimationChannelTarget(node=number, path=path)
                )
            )
            animation.samplers.append(gltf.AnimationSampler(input=when, output=values, interpolation=interpolation))

    def _view(self, content: bytes, target: int | None = None) -> int:
        self._document.bufferViews.append(
            gltf.BufferView(buffer=0, byteOffset=self._blob.tell(), byteLength=len(content), target=target)
        )
        self._blob.write(content + bytes(-len(content) % 4))
        return len(self._document.bufferViews) - 1

    def _accessor(self, values: np.ndarray, kind: str, target: int | None = None) -> int:
        whole = values.dtype == np.uint16
        stored: Float32Array = values if whole else values.astype(np.float32)
        accessor = gltf.Accessor(
            bufferView=self._view(stored.tobytes(), target),
            componentType=gltf.UNSIGNED_SHORT if whole else gltf.FLOAT,
            count=len(stored),
            type=kind,
            min=stored.min(0).tolist(),
            max=stored.max(0).tolist(),
        )
        self._document.accessors.append(accessor)
        return len(self._document.accessors) - 1
