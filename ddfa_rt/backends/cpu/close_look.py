"""Put what the close look reads into each fit. Twin of `kernels/close_look.cu`."""

import math

import numpy as np

from ddfa_rt.backends.cpu.crop import clamp
from ddfa_rt.base.arrays import Float32Array, Int32Array, Int64Array
from ddfa_rt.base.geometry import matrix_entries
from ddfa_rt.base.jit import kernel
from ddfa_rt.morphable.bending import PINS
from ddfa_rt.morphable.layout import (
    FIRST_COVER,
    FIRST_EXPRESSION,
    FIRST_IDENTITY,
    FIRST_IRISES,
    FIRST_LANDMARKS,
    JAW_POINTS,
    PART_SIZES,
)
from ddfa_rt.morphable.regions import channels
from ddfa_rt.networks.architecture import READINGS

READ_GAZE, READ_POINTS, READ_RADIUS, READ_COVER = (
    READINGS[name].start for name in ("gaze", "points", "radius", "cover")
)
IDENTITIES, ACTIONS, COVERS = (PART_SIZES[name] for name in ("identity", "expression", "cover"))
RIGID = (
    6  # A correction's first numbers: a small turn about the head's axes, a change of scale, and a shift in x and y.
)
LOOK_DOWN, LOOK_IN, LOOK_OUT, LOOK_UP = (channels(f"eyeLook{way}")[0] for way in ("Down", "In", "Out", "Up"))
# A network that is unsure gives a resting face a little of every action, and never quite 1. Values under FAINT shrink
# towards 0 in their order, and those over FULL become 1.
FAINT, FULL = 0.06, 0.94
COVERING, COVERED = 0.35, 0.6  # Between these shares of cover, a part eases to rest.
# From the side the stages place the features better. Between these sines of the yaw, the close look's share falls.
FRONTAL, SIDEWAYS, SIDEWAYS_SHARE = 0.42, 0.77, 0.3
TOUCHING_MM, APART_MM = 0.7, 3.0  # Lids or lips nearer than the first have met. Beyond the second they are left alone.


@kernel
def update_close_look(
    frames: Int64Array,  # (faces, 8)
    readings: Float32Array,  # (faces, READING_SIZE)
    face_crops: Float32Array,  # (faces, 4) transforms
    eye_crops: Float32Array,  # (2 * faces, 4), the second of each pair in a mirror
    mouth_crops: Float32Array,  # (faces, 4)
    mean: Float32Array,  # (PINS, 3) mm
    modes: np.ndarray,  # (251, PINS * 3) int8, in steps
    steps: Float32Array,  # (251,) mm
    point_crops: Int32Array,  # (PINS - JAW_POINTS,), see `POINT_CROPS`
    facing: Int32Array,  # (PINS,): for an upper lid's or lip's point, the one below it; else 0
    showing: Float32Array,  # (ACTIONS, 68): for each blendshape, a mean over the landmarks where it shows
    corrections: Float32Array,  # (2 * ACTIONS, RIGID + IDENTITIES): for the stages' blendshapes, then the new ones
    scales: Float32Array,  # (4,): mm for a unit of position; the gaze of a look sideways, down and up
    fits: Float32Array,  # (faces, FIT_SIZE), updated
) -> None:
    """The stages leak some of an expression into pose and identity. A linear correction takes it out again."""
    zero, one = np.float32(0), np.float32(1)
    both, change = np.empty(2 * ACTIONS, np.float32), np.empty(RIGID + IDENTITIES, np.float32)
    points, staged = np.empty(3 * PINS, np.float32), np.empty(3 * PINS, np.float32)
    for face in range(len(frames)):
        if frames[face, 0] == 0:
            continue
        p, read = fits[face], readings[face]
        for i in range(COVERS):
            p[FIRST_COVER + i] = 1 / (1 + math.exp(-read[READ_COVER + i]))
        for action in range(ACTIONS):
            cover = zero
            for i in range(68):
                cover += showing[action, i] * p[FIRST_COVER + i]
            value = 1 / (1 + math.exp(-max(read[action], -9)))
            value *= value / math.hypot(value, FAINT) / FULL
            shown = clamp(np.float32((COVERED - cover) / (COVERED - COVERING)), zero, one)
            both[action] = p[FIRST_EXPRESSION + action]
            both[ACTIONS + action] = (
                shown if LOOK_DOWN <= action < LOOK_UP + 2 else shown * clamp(np.float32(value), zero, one)
            )
        new = both[ACTIONS:]
        shown = max(new[LOOK_DOWN], new[LOOK_DOWN + 1])  # The eyes share one gaze, which either can show.
        leftwards = shown * clamp(read[READ_GAZE], -scales[1], scales[1])
        down = shown * clamp(read[READ_GAZE + 1], -scales[3], scales[2])
        for eye in range(2):
            outwards = (1 - 2 * eye) * leftwards / scales[1]
            new[LOOK_OUT + eye], new[LOOK_IN + eye] = max(outwards, zero), max(-outwards, zero)
            new[LOOK_DOWN + eye], new[LOOK_UP + eye] = max(down / scales[2], zero), max(-down / scales[3], zero)

        # The jaw stays where the stages saw it. The model with the new expression gives the other points their depth.
        for i in range(len(points)):
            points[i] = mean[i // 3, i % 3]
        _add_modes(points, p[FIRST_IDENTITY:FIRST_EXPRESSION], modes, steps, 0)
        for i in range(len(points)):
            staged[i] = points[i]
        _add_modes(staged, both[:ACTIONS], modes, steps, IDENTITIES)
        _add_modes(points, new, modes, steps, IDENTITIES)
        m = matrix_entries(p[0], p[1], p[2], p[3])
        a, b = face_crops[face, 0] * scales[0], face_crops[face, 1] * scales[0]
        turned = np.float32(
            (abs(m[6]) / math.sqrt(m[6] * m[6] + m[7] * m[7] + m[8] * m[8]) - FRONTAL) / (SIDEWAYS - FRONTAL)
        )
        share = 1 - (1 - SIDEWAYS_SHARE) * clamp(turned, zero, one)
        for i in range(PINS):
            source = staged if i < JAW_POINTS else points
            u, v, d = source[3 * i], source[3 * i + 1], source[3 * i + 2]
            x, y = m[0] * u + m[1] * v + m[2] * d + p[4], m[3] * u + m[4] * v + m[5] * d + p[5]
            if i >= JAW_POINTS:
                which = point_crops[i - JAW_POINTS]
                crop = (
                    face_crops[face]
                    if which == 0
                    else mouth_crops[face]
                    if which == 3
                    else eye_crops[2 * face + which - 1]
                )
                middle = np.float32(frames[face, 4] + frames[face, 6]) - crop[2] if which == 2 else crop[2]
                across, below = read[READ_POINTS + 2 * (i - JAW_POINTS)], read[READ_POINTS + 2 * (i - JAW_POINTS) + 1]
                x += share * (middle + a * across - b * below - x)
                y += share * (crop[3] + b * across + a * below - y)
            points[3 * i], points[3 * i + 1], points[3 * i + 2] = x, y, m[6] * u + m[7] * v + m[8] * d

        for i in range(len(change)):
            change[i] = 0
        for action in range(2 * ACTIONS):
            if both[action] != 0:
                for i in range(len(change)):
                    change[i] += both[action] * corrections[action, i]
        w, x, y, z = p[0], p[1], p[2], p[3]
        tx, ty, tz, tw = change[0] / 2, change[1] / 2, change[2] / 2, 1 + change[3] / 2
        p[0], p[1] = w * tw - x * tx - y * ty - z * tz, w * tx + x * tw + y * tz - z * ty
        p[2], p[3] = w * ty - x * tz + y * tw + z * tx, w * tz + x * ty - y * tx + z * tw
        p[4], p[5] = p[4] + m[0] * change[4] + m[1] * change[5], p[5] + m[3] * change[4] + m[4] * change[5]
        for i in range(IDENTITIES):
            p[FIRST_IDENTITY + i] += change[RIGID + i]
        for action in range(ACTIONS):
            p[FIRST_EXPRESSION + action] = new[action]

        m = matrix_entries(p[0], p[1], p[2], p[3])
        inverse = 1 / (m[0] * m[0] + m[1] * m[1] + m[2] * m[2])
        for i in range(PINS):
            x, y, z = (
                (points[3 * i] - p[4]) * inverse,
                (points[3 * i + 1] - p[5]) * inverse,
                points[3 * i + 2] * inverse,
            )
            at = FIRST_LANDMARKS + 3 * i if i < 68 else FIRST_IRISES + 4 * (i - 68)
            for k in range(3):
                p[at + k] = m[k] * x + m[3 + k] * y + m[6 + k] * z
        p[FIRST_IRISES + 3] = p[FIRST_IRISES + 7] = read[READ_RADIUS] * scales[0]
        for i in range(68):
            if facing[i]:
                upper, lower = FIRST_LANDMARKS + 3 * i + 1, FIRST_LANDMARKS + 3 * facing[i] + 1
                gap = p[lower] - p[upper]
                excess = gap - min(max((gap - TOUCHING_MM) * APART_MM / (APART_MM - TOUCHING_MM), 0), max(gap, 0))
                p[upper] += excess / 2
                p[lower] -= excess / 2


@kernel
def _add_modes(points: Float32Array, amounts: Float32Array, modes: np.ndarray, steps: Float32Array, first: int) -> None:
    for mode in range(len(amounts)):
        amount = amounts[mode] * steps[first + mode]
        if amount != 0:
            for i in range(len(points)):
                points[i] += amount * np.float32(modes[first + mode, i])
