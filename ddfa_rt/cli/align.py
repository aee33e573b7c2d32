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
from ddfa_rt.cli.naming import find_photos, further_mesh, output_names
from ddfa_rt.cli.overwriting import check_outputs, check_tables, identities
from ddfa_rt.cli.signals import interruption
from ddfa_rt.render.styles import checked_styles

OVERLAY_SUFFIXES = set(".png .jpg .jpeg .jfif .webp .bmp .tif .tiff .avif .ppm .pgm .gif .jp2".split())  # noqa: SIM905


@shared.with_settings(shared.aligner_settings, shared.fitting_settings)
def align(
    settings: dict[str, Any],
    sources: Annotated[list[Path], Argument(help="Photos, or folders that hold them at any depth.")],
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="PATH", help="The overlay: a .png or .jpg for one photo, or a folder."),
    ] = None,
    csv: shared.Csv = None,
    jsonl: shared.Jsonl = None,
    obj: Annotated[
        str | None,
        Option(
            metavar="PATH", help="A textured mesh: a .obj for one photo, or a folder. Further faces get -1, -2, ..."
        ),
    ] = None,
    ply: Annotated[str | None, Option(metavar="PATH", help="The same, as .ply.")] = None,
    head: Annotated[bool, Option("--head", help="Put the whole head in --obj and --ply, not only the face.")] = False,
    style: shared.Styles = shared.DEFAULT_STYLES,
    overwrite: shared.Overwrite = False,
) -> None:
    """Fit the faces in photos. A photo that cannot be done is named, and the rest are still done."""
    from ddfa_rt import Aligner, Face, Frame, draw, outputs
    from ddfa_rt.base.pending import whole_file
    from ddfa_rt.io.photos import read_image, write_image
    from ddfa_rt.outputs.base import close_all
    from ddfa_rt.outputs.meshes import mesh_files

    if head and not (obj or ply):
        raise ValueError("--head is for --obj and --ply. Add one, or leave it out.")
    places = find_photos(sources, [target for target in (output, obj, ply) if target])
    photos, inputs = list(places), identities(places)
    overlays = output_names(output, places.values(), OVERLAY_SUFFIXES, ".png")
    meshes = [output_names(to, places.values(), {kind}, kind) for to, kind in ((obj, ".obj"), (ply, ".ply")) if to]
    first_meshes = (file for names in meshes for name in names for file in mesh_files(name))
    check_tables([csv, jsonl], [*overlays, *first_meshes], inputs, overwrite)
    styles: Any = checked_styles(style.split(","))
    aligner, counts = Aligner(**settings), Counter[str]()

    def save(frame: Frame, faces: list[Face]) -> None:
        for names in filter(None, (overlays, *meshes)):
            names[frame.index].parent.mkdir(parents=True, exist_ok=True)
        if overlays:
            with whole_file(overlays[frame.index], overwrite) as pending:
                write_image(pending, draw(frame, faces, style=styles), overlays[frame.index].suffix)
        for face, path in ((face, further_mesh(names[frame.index], face.id)) for face in faces for names in meshes):
            check_outputs(mesh_files(path), inputs, overwrite)
            outputs.save_mesh(path, face, frame, head=head, overwrite=overwrite)

    def report(photo: Path, error: Exception, kind: str) -> None:
        message = str(error) if str(error).startswith(str(photo)) else f"{photo}: {error}"
        if len(photos) == 1:
            raise ValueError(message)
        tqdm.write(f"ddfa-rt: {message}", sys.stderr)
        counts[kind] += 1

    for folder in {names[0].parent for names in filter(None, (overlays, *meshes))}:  # The tables may be meant for it.
        folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        stop = stack.enter_context(interruption())
        tables = [
            stack.enter_context(
                writer(path, overwrite=overwrite, files=photos, options=settings | {"device": aligner.device})
            )
            for path, writer in ((csv, outputs.CsvWriter), (jsonl, outputs.JsonlWriter))
            if path
        ]
        for index, photo in enumerate(tqdm(photos, unit=" photos", disable=None, leave=False)):
            if stop.is_set():
                break
            try:
                frame = Frame(read_image(photo), 0.0, index)
                faces = aligner.align(frame)
            except (ValueError, FileNotFoundError) as error:
                report(photo, error, "unreadable")
                continue
            counts.update(photos=1, faces=len(faces))
            for table in tables:
                table.write(frame, faces)
            try:
                save(frame, faces)
            except (ValueError, FileExistsError) as error:  # Not a full disk, which would fail the rest too.
                report(photo, error, "not saved")
            if not (tables or overlays or meshes):
                for face in faces:
                    box = tuple(map(round, face.box))
                    print(f"{photo}: face {face.id} at {box}, confidence {face.confidence:.2f}, {face.pose}")
        close_all(tables, whole=not stop.is_set())
    print(
        ", ".join(f"{count} {what}" for what, count in counts.items()) + (". Interrupted." if stop.is_set() else ""),
        file=sys.stderr,
    )
    if stop.is_set() or counts["unreadable"] or counts["not saved"]:
        raise typer.Exit(130 if stop.is_set() else 1)
