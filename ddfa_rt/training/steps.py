"""The steps from photos to a model, in order. To add one, add its settings to `Recipe` and an entry here."""

from dataclasses import fields
from typing import Literal, NamedTuple

from ddfa_rt.networks.architecture import Architecture


class Step(NamedTuple):
    """Functions are named, as "module:function" under `ddfa_rt.training`, since some import what others must not."""

    # Takes a `Run`. It returns False if the time ran out, and is then called again by the next run.
    function: str
    # All that it reads of the recipe, as dotted names. The step is left out of a recipe in which one of them is None.
    settings: tuple[str, ...]
    reads: tuple[str, ...]  # The steps whose results it uses, where they exist.
    results: tuple[str, ...]  # What it keeps in the work folder. The first is there whenever the step has finished.
    export: str | None = None  # Takes a `Run`, and gives the calibrated weights of each network that the step trained.
    when: Literal["always", "from nothing", "with a base"] = "always"
    needs_teacher: bool = False  # It runs under --teacher-python, and must not import torch.


def _sizes(*prefixes: str) -> tuple[str, ...]:
    return tuple(f"architecture.{field.name}" for field in fields(Architecture) if field.name.startswith(prefixes))


_SAMPLES = ("seed", "corpus", "samples")
_STAGES = _sizes("stages", "crop_", "anchors", "patch", "guide_modes", "pncc_", "paf_", "hidden", "output_gains")
_CASCADE = (*_SAMPLES, *_STAGES, "cascade", "self_label")

_CLOSE = ("architecture.close_look", "landmarker")

STEPS = {
    "label": Step(
        "labels.teacher:label", ("teacher",), (), ("scenes.npz", "teacher.npz", "teacher"), needs_teacher=True
    ),
    "face-model": Step(
        "shape.morphable:make_face_model",
        ("face_model", "architecture.anchors"),
        (),
        ("face_model.npz",),
        when="from nothing",
    ),
    "fit": Step("labels.photos:fit_photos", ("fit",), ("label", "face-model"), ("fits.npz", "fitter.npz")),
    "self-label": Step(
        "learners.stages:label_by_base",
        ("seed", "corpus", "self_label", *_STAGES),
        ("fit",),
        ("base_labels.npz",),
        when="with a base",
    ),
    # The detector needs the cascade's labels of real profiles, and the cascade needs the detector's false alarms.
    "warm-up": Step(
        "learners.stages:warm_up", _CASCADE, ("fit",), ("cascade.pt", "self_labels.npz"), when="from nothing"
    ),
    "detector": Step(
        "learners.detector:train_detector",
        (*_SAMPLES, "detector", *_sizes("detector")),
        ("fit", "self-label", "warm-up"),
        ("detector.pt", "false_alarms.npz"),
        "learners.detector:export_detector",
    ),
    "cascade": Step(
        "learners.stages:train_stages",
        _CASCADE,
        ("fit", "self-label", "warm-up", "detector"),
        ("cascade.pt", "self_labels.npz"),
        "learners.stages:export_stages",
    ),
    "landmarker": Step(
        "labels.landmarker:label_photos", (*_CLOSE, "teacher"), (), ("landmarker.npz", "landmarker"), needs_teacher=True
    ),
    "close-ups": Step(
        "learners.close_up_steps:make_close_ups",
        (*_CLOSE, *_STAGES),
        ("fit", "cascade", "landmarker"),
        ("close-ups.npy", "close-ups.bytes"),
    ),
    "re-express": Step(
        "learners.close_up_steps:make_takes",
        (*_CLOSE, *_STAGES, "seed", "corpus", "rest", "reexpression"),
        ("close-ups",),
        ("takes.npz", "takes"),
    ),
    "read-takes": Step(
        "labels.landmarker:label_takes", _CLOSE, ("re-express",), ("read-takes.npz", "read-takes"), needs_teacher=True
    ),
    "close-look": Step(
        "learners.close_look:train_close_look",
        ("architecture.close_look", "seed", "corpus", "rest", "close_look"),
        ("label", "close-ups", "re-express", "read-takes"),
        ("close_look.pt", "close_labels.npz"),
        "learners.close_look:export_close_look",
    ),
    "person": Step(
        "learners.person:train_person",
        (*_sizes("person", "close_look"), "seed", "corpus", "person"),
        ("close-ups", "re-express"),
        ("person.pt",),
        "learners.person:export_person",
    ),
    "refiner": Step(
        "learners.refiner:train_refiner",
        (*_SAMPLES, "refiner", *_STAGES, *_sizes("refiner")),
        ("fit", "cascade"),
        ("refiner.pt",),
        "learners.refiner:export_refiner",
    ),
    "nose": Step(
        "learners.nose:train_nose",
        (*_SAMPLES, "nose", *_sizes("nose_", "yaw_classes", "pitch_classes")),
        ("fit", "self-label", "detector", "cascade"),
        ("nose.pt",),
        "learners.nose:export_nose",
    ),
}
EXPORT = "export"  # Always last, and always done afresh.
FINE_TUNING_STEPS = ("label", "fit", "cascade", EXPORT)
