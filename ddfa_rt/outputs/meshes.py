"""One face as a textured OBJ or PLY."""

import re
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from ddfa_rt.base.arrays import ImageLike
from ddfa_rt.base.pending import PathName, fitting_name, whole_file
from ddfa_rt.face import Face
from ddfa_rt.images import Frame
from ddfa_rt.maps import uv_texture

Y_UP = np.array([1, -1, -1], np.float32)  # 3D programs have y up and z towards the viewer.
FORMATS = (".obj", ".ply")


def mesh_files(path: PathName) -> list[Path]:
    """The mesh, its texture, and an OBJ's material. The last two get plain names, since these formats cannot quote."""
    mesh = Path(path)
    if mesh.suffix.lower() not in FORMATS:
        raise ValueError(f"{path} must end in one of {', '.join(FORMATS)}.")
    plain = re.sub(r"[^A-Za-z0-9_.-]", lambda match: f"_{ord(match[0]):x}", mesh.name)
    endings = (".png", ".mtl") if mesh.suffix.lower() == ".obj" else (".png",)
    return [mesh, *(mesh.with_name(fitting_name(plain, ending)) for ending in endings)]


def save_mesh(
    path: PathName, face: Face, image: Frame | ImageLike, *, head: bool = False, overwrite: bool = False
) -> None:
    """Save one face as a textured mesh, in millimetres in the head's own frame, y up and facing +z.

    Args:
        path: A .obj or .ply. The texture goes beside it as a .png, and an OBJ's material as a .mtl.
        face: The face.
        image: The frame or photo in which it was found.
        head: Whether to save the whole head, and not only the face.
        overwrite: Whether files of those names may be replaced.

    Raises:
        FileExistsError: One of the files exists, and `overwrite` is off.
        ValueError: The name has another ending.
    """
    files, surface = mesh_files(path), face.head if head else face
    vertices, uv = surface.vertices_mm * Y_UP, surface.uv * [1, -1] + [0, 1]
    texture = uv_texture(image, face, head=head)[..., ::-1]
    with ExitStack() as pending:
        mesh, picture, *material = (pending.enter_context(whole_file(file, overwrite)) for file in files)
        Image.fromarray(texture).save(picture, "PNG")
        with mesh.open("w", encoding="ascii", newline="\n") as text:
            if material:
                material[0].write_text(f"newmtl face\nKd 1 1 1\nKs 0 0 0\nmap_Kd {files[1].name}\n", encoding="ascii")
                text.write(f"mtllib {files[2].name}\nusemtl face\ns 1\n")
                np.savetxt(text, vertices, "v %.3f %.3f %.3f")
                np.savetxt(text, uv, "vt %.5f %.5f")
                np.savetxt(text, (surface.triangles + 1).repeat(2, axis=1), "f %d/%d %d/%d %d/%d")
            else:
                # Vertex colours too, for the many readers that ignore a PLY's texture.
                columns, rows = (surface.uv * len(texture)).astype(int).T
                properties = [
                    *(f"float {name}" for name in "xyzst"),
                    *(f"uchar {name}" for name in ("red", "green", "blue")),
                ]
                text.write(
                    f"ply\nformat ascii 1.0\ncomment TextureFile {files[1].name}\nelement vertex {len(vertices)}\n"
                )
                text.writelines(f"property {line}\n" for line in properties)
                text.write(
                    f"element face {len(surface.triangles)}\nproperty list uchar int vertex_indices\nend_header\n"
                )
                np.savetxt(
                    text, np.column_stack([vertices, uv, texture[rows, columns]]), "%.3f %.3f %.3f %.5f %.5f %d %d %d"
                )
                np.savetxt(text, surface.triangles, "3 %d %d %d")
