"""What a model's manifest says of how the model was made."""

import json
import subprocess
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from ddfa_rt.training.run import Run

CREDITS = "credits.txt"


def source_commit() -> str | None:
    """The commit of a checkout, ending in "-dirty" if it has been edited, or the one that pip installed from git."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        line = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(line, capture_output=True, text=True).stdout.strip() or None
    source = json.loads(distribution("ddfa-rt").read_text("direct_url.json") or "{}")
    commit: str | None = source.get("vcs_info", {}).get("commit_id")
    return commit


def read_credits(data: Path, path: Path | None) -> list[str]:
    """A credit a line, from `path` or else from the data folder's own file, if it has one."""
    if path is None and not (data / CREDITS).exists():
        return []
    path = path or data / CREDITS
    content = path.read_bytes()
    try:
        text = content.decode("utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    return [line.strip() for line in text.splitlines() if line.strip()]


def describe(run: Run, steps: dict[str, Any], data_digest: object, credits: Sequence[str]) -> dict[str, Any]:
    workspace, base = run.workspace, run.base
    return {
        "version": distribution("ddfa-rt").version,
        "commit": source_commit(),
        "credits": list(dict.fromkeys([*(base.provenance.get("credits", []) if base else []), *credits])),
        "data": {"photos": len(workspace.photos()), "scenes": len(workspace.scenes()), "digest": data_digest},
        "steps": steps,
        "recipe": run.recipe.to_json(),
        "base": base and {"digest": base.digest, **base.provenance},
    }
