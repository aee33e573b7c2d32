"""What each result in a work folder was made from, so that no run reuses one that it would have made otherwise."""

import json
from collections.abc import Collection
from typing import Any

from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.training.provenance import source_commit
from ddfa_rt.training.recipe import Recipe
from ddfa_rt.training.steps import STEPS
from ddfa_rt.training.workspace import Workspace

MOST_NAMED = 8


class Journal:
    """Keeps `steps/<step>.json`. A step whose results have all been deleted counts as never started."""

    def __init__(self, workspace: Workspace, recipe: Recipe, base: ModelFolder | None) -> None:
        self._workspace, self._recipe, self._commit = workspace, recipe, source_commit()
        work = workspace.work
        if (work / "origin.sha256").exists() and not (work / "origin.json").exists() and any(work.glob("*.pt")):
            raise ValueError(f"{work} holds checkpoints of an unrecorded recipe. Choose another --work folder.")
        self.data_digest = workspace.digest()
        self._check_origin(base)
        for step, (first, *_) in ((name, step.results) for name, step in STEPS.items()):
            if not self._results(step):
                (work / f"steps/{step}.json").unlink(missing_ok=True)
            elif not self.entry(step) and first.endswith(".npz") and (work / first).exists():
                # Labels from before there was a journal, when no option could change them.
                usual = Recipe(architecture=recipe.architecture).settings(STEPS[step].settings)
                self._write(f"steps/{step}.json", {"after": [], "settings": usual, "commits": [], "finished": True})

    def entry(self, step: str) -> dict[str, Any] | None:
        return self._read(f"steps/{step}.json")

    def check(self, chosen: Collection[str]) -> None:
        """Refuse the recipe if these steps, or those that they read, were started with another."""
        differences, stale = {}, dict[str, None]()
        defaults = Recipe().settings(vars(self._recipe))
        for step in _with_earlier(chosen):
            if entry := self.entry(step):
                for name, now in self._settings(step, entry["after"]).items():
                    # A setting that is newer than the entry was then what its default is.
                    if (then := entry["settings"].get(name, defaults.get(name))) != now:
                        differences[name] = f"{name} was {json.dumps(then)} and is now {json.dumps(now)}"
                        stale |= dict.fromkeys(self._results(step))
        if differences:
            named, more = list(differences.values())[:MOST_NAMED], len(differences) - MOST_NAMED
            raise ValueError(
                f"{self._workspace.work} holds a run with another recipe: {'; '.join(named)}"
                f"{f'; and {more} more' if more > 0 else ''}. "
                f"Choose another --work folder, or delete {', '.join(stale)} from this one."
            )

    def finished(self, step: str) -> bool:
        entry = self.entry(step)
        return bool(entry and entry["finished"] and STEPS[step].results[0] in self._results(step))

    def record(self, step: str, *, finished: bool) -> None:
        after = [earlier for earlier in _with_earlier(STEPS[step].reads) if self.entry(earlier)]
        entry = self.entry(step) or {"after": after, "settings": self._settings(step, after), "commits": []}
        commits = list(dict.fromkeys([*entry["commits"], self._commit]))
        self._write(f"steps/{step}.json", entry | {"commits": commits, "finished": finished})

    def summary(self) -> dict[str, Any]:
        """For the model's provenance."""
        entries = {step: entry for step in STEPS if (entry := self.entry(step))}
        return {step: {key: entry[key] for key in ("after", "commits", "finished")} for step, entry in entries.items()}

    def _check_origin(self, base: ModelFolder | None) -> None:
        """The teacher's results depend only on the photos, and all the others on the base model too."""
        workspace, origin = self._workspace, {"photos": self.data_digest, "base": base and base.digest}
        then = self._read("origin.json") or origin
        started = [STEPS[step] for step in STEPS if self._results(step)]
        labelled = "teacher.npz" in self._results("label") and workspace.load("teacher.npz", "label", ["names"])
        if (started and then["photos"] != origin["photos"]) or (
            labelled and labelled["names"].tolist() != workspace.photos()
        ):
            raise ValueError(f"{workspace.work} holds a run on other photos. Choose another --work folder.")
        if then["base"] != origin["base"] and not all(step.needs_teacher for step in started):
            start = (
                "from another base model" if base and then["base"] else "from nothing" if base else "from a base model"
            )
            raise ValueError(f"{workspace.work} holds a run {start}. Choose another --work folder.")
        self._write("origin.json", origin)

    def _settings(self, step: str, after: list[str]) -> dict[str, Any]:
        return self._recipe.settings(name for one in (*after, step) if one in STEPS for name in STEPS[one].settings)

    def _results(self, step: str) -> list[str]:
        return [name for name in STEPS[step].results if (self._workspace.work / name).exists()]

    def _read(self, name: str) -> dict[str, Any] | None:
        path = self._workspace.work / name
        return json.loads(path.read_bytes()) if path.exists() else None

    def _write(self, name: str, content: dict[str, Any]) -> None:
        with self._workspace.writing(name) as path:
            path.write_text(json.dumps(content, indent=1), encoding="utf-8")


def _with_earlier(steps: Collection[str]) -> list[str]:
    """These steps and all whose results reach them, in order."""
    wanted = set(steps)
    for name, step in reversed(STEPS.items()):
        if name in wanted:
            wanted.update(step.reads)
    return [name for name in STEPS if name in wanted]
