"""Labels for the real close-ups: at first what the teacher is sure of, and later the close look's own reading too."""

import numpy as np
from scipy.special import expit, logit

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import BoolArray, Float32Array, FloatArray
from ddfa_rt.morphable.face_model import BLENDSHAPES, BLINKS, FaceModel
from ddfa_rt.morphable.regions import LIDS, MOUTH, channels
from ddfa_rt.networks.architecture import READINGS, CloseLook
from ddfa_rt.training.labels.close_ups import CloseUps
from ddfa_rt.training.labels.resting import behind_dark_glasses, lid_gaps_mm, resting_halves
from ddfa_rt.training.labels.settings import RealLabelSettings, RestSettings

NOT_OF_EYES = np.array([not name.startswith("eye") for name in BLENDSHAPES])
PLAIN_FROM_THE_SIDE = np.array([name.startswith(("jawOpen", "mouthSmile", "mouthLowerDown")) for name in BLENDSHAPES])


def first_labels(real: CloseUps, model: FaceModel, rest: RestSettings, settings: RealLabelSettings) -> np.ndarray:
    labels = real.labels.copy()
    yaw = _yaws_deg(labels)
    taught = (yaw < settings.teacher_yaw_limit_deg) & (labels["doubt_mm"] < settings.doubts_mm[1])
    labels["trust"] = np.interp(
        np.where(taught, labels["doubt_mm"], np.inf), settings.doubts_mm, (1, settings.least_trust)
    )
    labels["landmarks"][~taught] = model.landmarks.in_image(labels["fit"][~taught])[..., :2]
    labels["irises"][~taught] = labels["teacher"][~taught] = np.nan
    labels["expression"][np.ix_(np.all(resting_halves(real, rest), 0), NOT_OF_EYES)] = 0
    blink, gap = labels["teacher"][:, BLINKS].mean(1), lid_gaps_mm(labels).mean(1)
    dark = behind_dark_glasses(real)
    shut = (blink > settings.shut_eye[0]) & (gap < settings.shut_eye[1]) & ~dark
    opened = (blink < settings.open_eye[0]) & (gap > settings.open_eye[1])
    labels["expression"][:, BLINKS] = np.select([shut, opened], [1, 0], np.nan)[:, None]
    close_lids(labels, shut)
    _widen_mouths(labels, settings.mouth_gain)
    labels["cover"] = np.where(dark[:, None], np.nan, 0)
    return labels


def _yaws_deg(labels: np.ndarray) -> FloatArray:
    return np.asarray(np.abs(geometry.euler_degrees(geometry.rotation(labels["fit"]))[0]))


def _widen_mouths(labels: np.ndarray, gain: float) -> None:
    """Make each mouth's width differ that many times more from the usual one."""
    mouths = labels["landmarks"][:, MOUTH, 0]
    widths = (labels["landmarks"][:, 54, 0] - labels["landmarks"][:, 48, 0]) / np.cos(np.radians(_yaws_deg(labels)))
    taught = np.isfinite(labels["teacher"][:, 0])
    more = np.where(taught, (gain - 1) * (1 - np.median(widths[taught]) / widths.clip(20)), 0)
    labels["landmarks"][:, MOUTH, 0] = mouths + more[:, None] * (mouths - mouths.mean(1, keepdims=True))


def close_lids(labels: np.ndarray, shut: BoolArray) -> None:
    """The teacher leaves a gap in a shut eye."""
    for upper, lower in LIDS:
        rows = np.flatnonzero(shut)[:, None]
        points = labels["landmarks"]
        points[rows, upper] = points[rows, lower] = 0.3 * points[rows, upper] + 0.7 * points[rows, lower]


def relabelled(
    first: np.ndarray, readings: Float32Array, translated: Float32Array, look: CloseLook, settings: RealLabelSettings
) -> np.ndarray:
    """The first labels, filled in from the network's own (N, READING_SIZE) readings and the teacher's (N, 52)."""
    labels, taught = first.copy(), np.isfinite(first["teacher"]).all(1)
    own, theirs = readings[:, READINGS["expression"]], logit(translated.clip(0.003, 0.997))
    # The two are taken as separate evidence, so where they agree the label is stronger than either.
    weight = settings.teacher_weight * first["trust"][:, None]
    logits = own + np.where(taught[:, None], weight * (theirs - logit(settings.usual_value)), 0)
    # Both read frowns and raised brows into a turned face.
    logits -= np.outer(
        np.interp(_yaws_deg(first), (25, 60), (0, settings.turned_doubt)), NOT_OF_EYES & ~PLAIN_FROM_THE_SIDE
    )
    expression = expit(settings.sharpening * (logits - logit(settings.usual_value)) + logit(settings.usual_value))
    share = np.where(taught, settings.teacher_share_of_blink, 0)[:, None]
    blinks = (1 - share) * expit(own[:, BLINKS]) + share * np.nan_to_num(translated[:, BLINKS])
    expression[:, BLINKS] = np.where(
        first["expression"][:, BLINKS] == 1, 1, np.interp(blinks, settings.blink_range, (0, 1))
    )
    gaze = readings[:, READINGS["gaze"]].copy()
    teachers = gaze_of(first["teacher"][taught], look)
    teachers = (teachers - teachers.mean(0)) / teachers.std(0) * gaze[taught].std(0) + gaze[taught].mean(0)
    gaze[taught] += settings.teacher_share_of_gaze * (teachers - gaze[taught])
    gaze[expression[:, BLINKS].min(1) > settings.gaze_hidden_at] = np.nan  # The teacher reads a blink as looking down.
    set_gaze(expression, gaze, look)
    labels["expression"] = expression
    close_lids(labels, expression[:, BLINKS].min(1) > 0.95)
    cover = expit(readings[:, READINGS["cover"]])
    labels["cover"] = np.select(
        [cover > settings.covered_at[1], cover > settings.covered_at[0]], [1, np.nan], first["cover"]
    )
    return labels


def gaze_of(expression: Float32Array, look: CloseLook) -> Float32Array:
    """(N, 2) sines of the eyes' turn, for (N, 52) blendshapes."""
    out, inwards, down, up = (expression[:, channels(f"eyeLook{way}")] for way in ("Out", "In", "Down", "Up"))
    leftwards = look.look_sideways * ((out - inwards) * [1, -1]).mean(1)
    return np.column_stack([leftwards, (look.look_down * down - look.look_up * up).mean(1)]).astype(np.float32)


def set_gaze(expression: Float32Array, gaze: FloatArray, look: CloseLook) -> None:
    outwards, down = gaze[:, :1] * [1, -1] / look.look_sideways, gaze[:, 1:]
    for way, value in (
        ("Out", outwards),
        ("In", -outwards),
        ("Down", down / look.look_down),
        ("Up", -down / look.look_up),
    ):
        expression[:, channels(f"eyeLook{way}")] = value.clip(0, 1)


def chances(labels: np.ndarray, usable: BoolArray, rare_weight: float) -> FloatArray:
    """The cumulative weight of each close-up: strong expressions are drawn more often, and rare ones most."""
    expression = np.nan_to_num(labels["expression"])
    rarity = (expression**2 / (1 + 30 * (expression**2).mean(0))).max(1)
    return np.cumsum(usable * (0.3 + labels["trust"]) * (1 + rare_weight * rarity))
