"""Every setting that shapes a model. How many cores or which device makes it is no part of the recipe."""

import difflib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any

from ddfa_rt.model_folder import FORMAT
from ddfa_rt.networks.architecture import Architecture
from ddfa_rt.training.labels.settings import (
    CorpusSettings,
    FitSettings,
    LandmarkerSettings,
    RestSettings,
    TeacherSettings,
)
from ddfa_rt.training.learners.person_settings import PersonSettings
from ddfa_rt.training.learners.settings import (
    BoxTrialSettings,
    CalibrationSettings,
    CascadeSettings,
    CloseLookSettings,
    DetectorSettings,
    NoseSettings,
    RefinerSettings,
    Schedule,
    SelfLabelSettings,
)
from ddfa_rt.training.shape.settings import FaceModelSettings
from ddfa_rt.training.synthesis.settings import ReexpressionSettings, SampleSettings


@dataclass(frozen=True)
class Recipe:
    seed: int = 0
    architecture: Architecture = field(default_factory=Architecture)
    teacher: TeacherSettings = field(default_factory=TeacherSettings)
    face_model: FaceModelSettings = field(default_factory=FaceModelSettings)
    fit: FitSettings = field(default_factory=FitSettings)
    corpus: CorpusSettings = field(default_factory=CorpusSettings)
    samples: SampleSettings = field(default_factory=SampleSettings)
    self_label: SelfLabelSettings = field(default_factory=SelfLabelSettings)
    cascade: CascadeSettings = field(default_factory=CascadeSettings)
    detector: DetectorSettings = field(default_factory=DetectorSettings)
    landmarker: LandmarkerSettings = field(default_factory=LandmarkerSettings)
    rest: RestSettings = field(default_factory=RestSettings)
    reexpression: ReexpressionSettings = field(default_factory=ReexpressionSettings)
    close_look: CloseLookSettings = field(default_factory=CloseLookSettings)
    refiner: RefinerSettings = field(default_factory=RefinerSettings)
    nose: NoseSettings = field(default_factory=NoseSettings)
    person: PersonSettings = field(default_factory=PersonSettings)
    box_trials: BoxTrialSettings = field(default_factory=BoxTrialSettings)
    calibration: CalibrationSettings = field(default_factory=CalibrationSettings)

    def for_fine_tuning(self, architecture: Architecture) -> "Recipe":
        """Few and gentle steps from a finished cascade, so that it keeps what a small folder cannot teach."""
        gentle = Schedule(steps=300, batch_size=96, learning_rate=1e-4, weight_decay=0, warm_up_steps=20)
        cascade = replace(self.cascade, schedule=gentle, part_stages_at=0, self_label_at=(), keeps_normalisation=True)
        return replace(self, architecture=architecture, cascade=cascade)

    def to_json(self) -> dict[str, Any]:
        return dict(json.loads(json.dumps(asdict(self))))

    def changed(self, changes: Mapping[str, Any]) -> "Recipe":
        """With any part of what `to_json` gives put in its place, such as `{"cascade": {"schedule": {"steps": 9}}}`."""
        recipe: Recipe = _changed(self, changes, "recipe")
        return recipe

    def changed_by_file(self, path: Path) -> "Recipe":
        """The file holds changes as JSON, or is the `model.json` of a model to make again."""
        try:
            content = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is not JSON: {error}.") from None
        if isinstance(content, dict) and "sha256" in content:
            if "recipe" not in content.get("provenance", {}):
                raise ValueError(f"{path} is of a model that recorded no recipe.")
            content = content["provenance"]["recipe"]
        return self.changed(content)

    def settings(self, names: Iterable[str]) -> dict[str, Any]:
        """Each single setting at or under these dotted names, by its own dotted name."""
        prefixes = tuple(f"{name}." for name in names)
        return {name: value for name, value in _flat(self.to_json()).items() if f"{name}.".startswith(prefixes)}


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in tree.items():
        flat |= _flat(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def _changed(old: Any, new: Any, name: str) -> Any:
    if is_dataclass(old) or isinstance(old, dict):
        if not isinstance(new, Mapping):
            raise ValueError(f"{name} is {new!r}; expected settings by name.")
        if isinstance(old, dict):
            return old | {key: _changed(0.0, value, f"{name}.{key}") for key, value in new.items()}
        known = vars(old)
        for key in new.keys() - known.keys():
            nearest = difflib.get_close_matches(key, known, 1, 0)[0]
            raise ValueError(f"{name} has no setting {key!r}. Did you mean {nearest!r}?")
        if isinstance(old, Architecture):
            return Architecture.from_json(known | dict(new), FORMAT)
        # A setting that takes fractions may have a whole default.
        like = {key: 0.0 if type(old).__annotations__[key] is float else known[key] for key in new}
        return replace(old, **{key: _changed(like[key], new[key], f"{name}.{key}") for key in new})  # type: ignore[type-var]
    if isinstance(old, tuple):
        if not isinstance(new, list | tuple):
            raise ValueError(f"{name} is {new!r}; expected a list.")
        return tuple(
            _changed(0.0 if type(like) is int else like, item, name) for item in new for like in old[:1] or [item]
        )
    if type(new) is not type(old) and (type(old), type(new)) != (float, int):
        raise ValueError(f"{name} is {new!r}; expected {type(old).__name__}.")
    return new
