"""Which files a command may replace."""

from collections.abc import Iterable
from pathlib import Path


def identities(files: Iterable[Path]) -> set[tuple[int, int]]:
    """What stays the same under any of a file's names."""
    return {(status.st_dev, status.st_ino) for status in (path.stat() for path in files)}


def check_tables(
    tables: Iterable[str | None], others: Iterable[Path | str | None], inputs: set[tuple[int, int]], overwrite: bool
) -> None:
    """`check_outputs`, for a command that also writes the details beside each table."""
    from ddfa_rt.outputs.details import details_path

    tables, others = list(tables), list(others)
    check_outputs([*tables, *others], inputs, overwrite)
    details = [details_path(table) for table in tables if table and table != "-" and Path(table).name]
    check_outputs([*tables, *others, *details], inputs, overwrite=True)  # Earlier details step aside.


def check_outputs(outputs: Iterable[Path | str | None], inputs: set[tuple[int, int]], overwrite: bool) -> None:
    """Refuse, before any work, an output that is an input, another output, or a file that may not be replaced."""
    written = set()
    for name in filter(None, outputs):
        path = Path(name)
        if path.resolve() in written:
            raise ValueError(f"{name} is named for two outputs.")
        written.add(path.resolve())
        if name != "-" and path.is_file():
            if identities([path]) <= inputs:
                raise ValueError(f"{name} is an input, and is never replaced. Choose another name.")
            if not overwrite:
                raise FileExistsError(f"{name} exists. Choose another name, or add --overwrite.")
