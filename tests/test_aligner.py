import pickle

import av
import numpy as np
import pytest
import torch
from helpers import gap
from PIL import Image

import ddfa_rt
from ddfa_rt.backends.cpu.backend import CpuBackend
from ddfa_rt.fitting.cascade import Cascade


def test_landmarks_lie_on_the_features(face):
    # Pupils, nose tip and chin, read off the portrait by eye. Model-labelled.
    found = [face.landmarks[36:42].mean(0), face.landmarks[42:48].mean(0), face.landmarks[30], face.landmarks[8]]
    assert np.array(found)[:, :2] == pytest.approx(np.array([[131, 140], [191, 143], [160, 174], [155, 243]]), abs=6)
    assert face.confidence > 0.95
    assert face.visible[17:].all()
    assert face.blendshapes["mouthSmileLeft"] > 0.4 > face.blendshapes["eyeBlinkLeft"]


def test_mirrored_photo_gives_opposite_yaw(aligner, turned_face):
    (face,) = aligner.align(turned_face)
    (mirrored,) = aligner.align(turned_face[:, ::-1])
    assert face.pose.yaw_deg > 35
    assert face.landmarks[30, 0] > face.landmarks[[0, 16], 0].mean()
    assert mirrored.pose.yaw_deg == pytest.approx(-face.pose.yaw_deg, abs=3)


@pytest.mark.parametrize("angle", [30, -75, 180])
def test_any_roll_is_found_and_is_clockwise(aligner, portrait, face, angle):
    image = Image.fromarray(portrait).rotate(-angle, Image.Resampling.BICUBIC)
    for (turned,) in (aligner.align(image), aligner.align(image, [(95, 95, 225, 225)])):
        assert (turned.pose.roll_deg - face.pose.roll_deg - angle + 180) % 360 - 180 == pytest.approx(0, abs=3)


def test_boxes_give_one_face_each_in_order_however_loose(aligner, portrait, face):
    pair = np.hstack([portrait, portrait])
    faces = aligner.align(pair, [(380, 50, 580, 270), (0, 0, 30, 30), (110, 130, 210, 230), (0, 0, 320, 320)])
    assert [found.id for found in faces] == [0, 1, 2, 3]
    assert gap(faces[0].landmarks - [320, 0, 0], face) < 0.015
    assert faces[1].confidence < 0.5
    assert max(gap(faces[2], face), gap(faces[3], face)) < 0.015
    assert aligner.align(pair, []) == []


def test_no_face_is_an_empty_list(aligner, scenery):
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3), np.uint8)
    assert (
        aligner.align_batch([scenery, noise, np.zeros((1, 1), np.uint8), np.zeros((3, 900, 3), np.uint8)]) == [[]] * 4
    )


def test_a_batch_equals_its_photos_one_by_one(aligner, portrait, turned_face, scenery):
    images = [portrait, scenery, np.hstack([turned_face] * 5), portrait]
    for image, faces in zip(images, aligner.align_batch(images), strict=True):
        for face, alone in zip(faces, aligner.align(image), strict=True):
            assert gap(face, alone) < 0.005


FORMS = {
    "rgb": lambda image: image[..., ::-1],
    "grey": lambda image: np.array(Image.fromarray(image[..., ::-1]).convert("L")),
    "one channel": lambda image: image[..., 1:2],
    "four channels": lambda image: np.dstack([image, np.zeros_like(image[..., 0])]),
    "column-major": np.asfortranarray,
    "uint16": lambda image: image.astype(np.uint16) * 257,
    "10 bits": lambda image: image.astype(np.uint16) * 4,
    "a stuck pixel": lambda image: np.where(
        np.arange(320 * 320).reshape(320, 320, 1) == 0, 65535, image * np.uint16(4)
    ),
    "int64": lambda image: image.astype(np.int64),
    "floats to 1": lambda image: image / 255,
    "floats to 255": lambda image: image.astype(np.float32),
    "palette": lambda image: Image.fromarray(image[..., ::-1]).quantize(),
    "av": lambda image: av.VideoFrame.from_ndarray(image.copy(), "bgr24").reformat(format="yuv420p"),
    "tensor": lambda image: torch.tensor(image / 255, requires_grad=True),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_image_gives_the_same_face(aligner, portrait, face, form):
    (found,) = aligner.align(FORMS[form](portrait))
    assert gap(found, face) < 0.01


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((3, 72, 128), np.uint8), r"shape \(3, 72, 128\).*transpose"),
        (np.zeros((2, 72, 128, 3), np.uint8), "shape"),
        (np.zeros((0, 5, 3), np.uint8), "pixels a side"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.linspace(-2, 2, 81).reshape(9, 9), "normalisation"),
        (np.zeros((9, 9), complex), "dtype"),
        (None, "NoneType"),
        ("photo.jpg", "read_image"),
    ],
)
def test_a_bad_image_is_named_in_one_line(aligner, image, message):
    with pytest.raises((ValueError, TypeError), match=message) as error:
        aligner.align(image)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    "boxes", [(1, 2, 30, 40), [(50, 50, 10, 10)], [(0, 0, np.nan, 9)], [(0.1, 0.1, 0.5, 0.5)], [(1, 2, 3)], 5]
)
def test_a_bad_box_is_refused(aligner, portrait, boxes):
    with pytest.raises(ValueError, match="x0, y0, x1, y1"):
        aligner.align(portrait, boxes)


@pytest.mark.parametrize(
    "option",
    [
        {"max_faces": 0},
        {"stages": 4},
        {"device": "gpu"},
        {"init": "x"},
        {"min_face_size": 40},
        {"region": (5, 5)},
        {"detector": "x"},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"^{next(iter(option))} is"):
        ddfa_rt.Aligner(**option)


def test_options_choose_which_faces_count(portrait):
    scene = np.hstack([portrait, np.pad(portrait[::2, ::2], ((80, 80), (0, 0), (0, 0)), mode="edge")])

    def centres(**options):
        return [round(face.landmarks[30, 0], -2) for face in ddfa_rt.Aligner(device="cpu", **options).align(scene)]

    assert centres() == [200, 400]
    assert centres(max_faces=1) == centres(min_face_size=0.3) == [200]
    assert (
        centres(region=(320, 0, 480, 320))
        == centres(detector=lambda image: [(360, 130, 440, 210), (0, 0, 40, 40)])
        == [400]
    )


def test_mediapipe_as_the_detector(portrait, face):
    pytest.importorskip("mediapipe")
    (found,) = ddfa_rt.Aligner(detector="mediapipe", device="cpu").align(portrait)
    assert gap(found, face) < 0.015


@pytest.mark.parametrize("init", ["nose", "nose-width"])
def test_the_nose_start_is_far_closer_than_the_frontal_one(aligner, sample_frames, init):
    for image in (sample_frames[15], sample_frames[105]):
        (face,) = aligner.align(image)
        (frontal,), (nosed,) = (
            ddfa_rt.Aligner(init=name, stages=0, device="cpu").align(image, [face.box]) for name in ("box", init)
        )
        assert frontal.pose.yaw_deg == 0
        assert nosed.pose.yaw_deg == pytest.approx(face.pose.yaw_deg, abs=16)
        assert gap(nosed, face) < 0.5 * gap(frontal, face)


def test_refinement_moves_only_the_2d_landmarks_and_only_a_little(portrait, face):
    (refined,) = ddfa_rt.Aligner(refine=True, device="cpu").align(portrait)
    assert gap(refined, face) < 1e-6
    assert 0.001 < gap(refined.landmarks_2d, face.landmarks_2d) < 0.02
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(refined)).landmarks_2d, refined.landmarks_2d)


def test_int8_stays_close_to_float32(model, sample_frames):
    images = sample_frames[::10]
    starts = model.face_model.frontal_start(np.array([[176, 176, 140, 0]] * len(images)))
    fast, exact = (
        model.face_model.landmarks.in_image(Cascade(CpuBackend(model, 1, exact=exact), model, 3).run(images, starts))
        for exact in (False, True)
    )
    assert np.mean(list(map(gap, fast, exact))) < 0.007


@pytest.mark.parametrize("opened", [ddfa_rt.Aligner, ddfa_rt.Tracker])
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("max_num_faces", "Did you mean 'max_faces'"),
        ("devise", "Did you mean 'device'"),
        ("zzz", "It has device, max_"),
    ],
)
def test_a_misspelt_option_is_answered_with_the_right_one(opened, name, advice):
    with pytest.raises(TypeError, match=f"^{opened.__name__} has no option '{name}'. {advice}"):
        opened(**{name: 1})
