"""The JSON file beside a table, which says how it was made. Inside the table, that would break its readers."""

import dataclasses
import json
import os
import warnings
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ddfa_rt.base.pending import PathName, fitting_name, rename, rename_beside
from ddfa_rt.model_folder import open_model


def details_path(table: PathName) -> Path:
    return Path(table).with_name(fitting_name(Path(table).name, ".json"))


def details_json(options: Mapping[str, Any], findings: Mapping[str, Any]) -> str:
    fields = {"version": version("ddfa-rt"), "model": open_model(options.get("model")).digest, "options": dict(options)}
    return json.dumps(fields | dict(findings), indent=1, default=_plain) + "\n"


def place_details(draft: Path, table: Path, overwrite: bool) -> None:
    """A file in the way, such as the details of a table that was moved, steps aside."""
    target = details_path(table)
    if target.exists() and not overwrite:
        if target.is_file() and target.read_bytes() == draft.read_bytes():
            draft.unlink()
            return
        warnings.warn(f"The earlier {target} is now {rename_beside(target, target).name}.", stacklevel=1)
    rename(draft, target, overwrite)


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {name: part for name, part in dataclasses.asdict(value).items() if part is not None}
    return os.fspath(value) if isinstance(value, os.PathLike) else repr(value)
