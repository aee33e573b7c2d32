"""`ddfa-rt align`."""

import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer
from tqdm import tqdm
from typer import Argument, Option

from ddfa_rt.cli import options as shared
from ddfa_rt.cli.overwriting import check_outputs, identities
from ddfa_rt.cli.signals import interruption


@shared.with_settings(shared.engine_settings)
def align(
    settings: dict[str, Any],
    sources: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    output: Annotated[
        Path | None, Option("--output", "-o", help="The overlay: a .png or .jpg for one photo, or a folder.")
    ] = None,
    csv: shared.Csv = None,
    jsonl: shared.Jsonl = None,
    obj: Annotated[
        Path | None, Option(help="A textured mesh: a .obj for one photo, or a folder. Further faces get -1, -2, ...")
    ] = None,
    ply: Annotated[Path | None, Option(help="The same, as .ply.")] = None,
    style: shared.Styles = shared.DEFAULT_STYLES,
    overwrite: shared.Overwrite = False,
) -> None:
    """Fit the faces in photos. A photo that cannot be read is named, and the rest are still done."""
    from ddfa_rt.io.photos import PHOTO_SUFFIXES, photos_in, read_image, write_image

    for source in sources:
        if not source.exists():
            raise FileNotFoundError(f"{source} does not exist.")
    photos = [photo for source in sources for photo in (photos_in(source) if source.is_dir() else [source])]
    overlays = _names(output, photos, PHOTO_SUFFIXES, ".png")
    meshes = [_names(path, photos, {suffix}, suffix) for path, suffix in ((obj, ".obj"), (ply, ".ply")) if path]
    inputs = identities(photos)
    check_outputs([csv, jsonl, *overlays, *(name for names in meshes for name in names)], inputs, overwrite)
    from ddfa_rt import Aligner, Frame, draw, outputs
    from ddfa_rt.base.pending import whole_file
    from ddfa_rt.outputs.meshes import mesh_files
    from ddfa_rt.render.drawing import checked_styles

    styles: Any = checked_styles(style.split(","))
    aligner, counts = Aligner(**settings), Counter[str]()
    for names in filter(None, (overlays, *meshes)):
        names[0].parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stop = stack.enter_context(interruption())
        tables = [
            stack.enter_context(writer(path, overwrite=overwrite, files=photos))
            for path, writer in ((csv, outputs.CsvWriter), (jsonl, outputs.JsonlWriter))
            if path
        ]
        for index, photo in enumerate(tqdm(photos, unit=" photos", disable=None, leave=False)):
            if stop.is_set():
                break
            try:
                frame = Frame(read_image(photo), 0.0, index)
            except ValueError as error:
                if len(photos) == 1:
                    raise
                tqdm.write(f"ddfa-rt: {error}", sys.stderr)
                counts["unreadable"] += 1
                continue
            faces = aligner.align(frame)
            counts.update(photos=1, faces=len(faces))
            for table in tables:
                table.write(frame, faces)
            if overlays:
                with whole_file(overlays[index], overwrite) as pending:
                    write_image(pending, draw(frame, faces, style=styles), overlays[index].suffix)
            for face, name in ((face, names[index]) for face in faces for names in meshes):
                path = name.with_stem(f"{name.stem}-{face.id}") if face.id else name
                check_outputs(mesh_files(path), inputs, overwrite)
                outputs.save_mesh(path, face, frame, overwrite=overwrite)
            if not (tables or overlays or meshes):
                for face in faces:
                    box = tuple(map(round, face.box))
                    print(f"{photo}: face {face.id} at {box}, confidence {face.confidence:.2f}, {face.pose}")
    print(
        ", ".join(f"{count} {what}" for what, count in counts.items()) + (". Interrupted." if stop.is_set() else ""),
        file=sys.stderr,
    )
    if stop.is_set() or counts["unreadable"]:
        raise typer.Exit(130 if stop.is_set() else 1)


def _names(target: Path | None, photos: list[Path], suffixes: set[str], usual: str) -> list[Path]:
    """An output for each photo. In a folder the photo's whole name is kept, so that a.jpg and a.png do not collide."""
    if target is None:
        return []
    if target.is_dir() or not target.suffix:
        return [target / f"{photo.name}{usual}" for photo in photos]
    if target.suffix.lower() not in suffixes:
        raise ValueError(f"{target} must be a folder, or end in one of {', '.join(sorted(suffixes))}.")
    if len(photos) > 1:
        raise ValueError(f"{target} is one file, but there are {len(photos)} photos. Name a folder.")
    return [target]
