from dataclasses import replace

import numpy as np
import pytest
import sequences
from helpers import gap

import ddfa_rt
from ddfa_rt.fitting.places import SearchSpace, eyes_of, place_of, roll_of, share_eyes
from ddfa_rt.fitting.scheduler import run_alone
from ddfa_rt.fitting.shadows import in_shadow
from ddfa_rt.model_folder import write_model
from ddfa_rt.morphable.layout import CONFIDENCE, PARAMETER_COUNT


def fit_of(aligner, image):
    options, cascade, finder, _ = aligner._components
    return run_alone(cascade, finder.search(image, SearchSpace.of(image.shape, options), [], 1))[0]


def silhouette(portrait, face):
    """The head in a dozen grey levels, before a white wall."""
    rows, columns = np.ogrid[:320, :320]
    x0, y0, x1, y1 = face.box
    head = np.hypot((columns - (x0 + x1) / 2) / 0.52 / (x1 - x0), (rows - (y0 + y1) / 2 + 15) / 0.72 / (y1 - y0)) < 1
    neck = (abs(columns - (x0 + x1) / 2) < 35) & (rows > y0)
    return np.where((head | neck)[..., None], portrait // 20 + 30, 255).astype(np.uint8)


def test_a_fit_turned_over_about_its_eyes_shares_them_and_a_neighbour_does_not(aligner, portrait, face):
    fit = fit_of(aligner, portrait)
    assert eyes_of(fit) == pytest.approx(tuple(face.landmarks[36:48, :2].mean(0)), abs=5)
    ghost, neighbour = fit.copy(), fit.copy()
    ghost[:4] = -fit[3], -fit[2], fit[1], fit[0]
    ghost[4:6] = 2 * np.array(eyes_of(fit)) - fit[4:6]
    neighbour[4:6] = ghost[4:6]
    assert share_eyes(fit, ghost)
    assert not share_eyes(fit, neighbour)


@pytest.mark.parametrize("turns", [0, 2])
def test_a_candidate_upside_down_on_the_eyes_gives_only_the_true_face(aligner, portrait, turns):
    image = np.rot90(portrait, turns)
    true, (options, cascade, finder, _) = fit_of(aligner, image), aligner._components
    (x, y), size, ghost_roll = eyes_of(true), place_of(true)[2], (1 - turns / 2) * np.pi

    class Credulous:
        """Believes in the ghost, as the stages do on some children's faces."""

        def run(self, images, starts):
            fits = cascade.run(images, starts)
            for fit, start in zip(fits, starts, strict=True):
                if np.cos(roll_of(start) - ghost_roll) > 0.9:
                    fit[:PARAMETER_COUNT], fit[CONFIDENCE] = start, 0.9
            return fits

    ghost = np.array([(x, y + (turns - 1) * 0.3 * size, size, ghost_roll, 0.9)])
    (found,) = run_alone(Credulous(), finder.confirm(image, SearchSpace.of(image.shape, options), ghost, [], 8))
    assert place_of(found) == pytest.approx(place_of(true), abs=4)


def test_a_dim_flat_face_is_found_beside_a_bright_one(aligner, portrait):
    head = portrait[::3, ::3]
    image = sequences.crowd([head, head // 10 + 60], np.array([(60, 100), (170, 100)]), (240, 200))
    assert sorted(round(face.landmarks[30, 0] / 110) for face in aligner.align(image)) == [1, 2]


def test_a_backlit_face_is_found_boxed_and_tracked(aligner, portrait, face):
    image = silhouette(portrait, face)
    place = place_of(face.parameters)
    assert (in_shadow(image, [place]), in_shadow(portrait, [place])) == ([0], [])
    (found,), (boxed,) = aligner.align(image), aligner.align(image, [face.box])
    assert max(gap(found, face), gap(boxed, face)) < 0.04
    assert boxed.confidence > 0.8
    tracker = ddfa_rt.Tracker(device="cpu")
    for image_moved in sequences.pan(image, 30):
        assert [each.id for each in tracker.update(image_moved)] == [0]


def test_a_models_calibration_rescales_the_confidence_from_a_box_and_no_other(model, portrait, face, tmp_path):
    def confidences(calibration):
        write_model(tmp_path, replace(model.architecture, box_calibration=calibration), model.files())
        aligner = ddfa_rt.Aligner(device="cpu", model=tmp_path)
        return [aligner.align(portrait, boxes)[0].confidence for boxes in ([face.box], None)]

    boxed, found = confidences((0, 1))
    assert confidences((0, 0.1, 0.6)) == pytest.approx([boxed - 0.4, found], abs=1e-5)
