"""Sprites of microphones, cups, phones, hair and plain outlines. Lengths are a sprite's pixels, about a millimetre."""

import cv2
import numpy as np

from ddfa_rt.training.synthesis.sprites import Sprite, filled, noise, rounded_box, stroke

SHAPE = (300, 200)
TOP = np.array([100.0, 30.0])  # Where an upright thing's top is painted.
_Y, _X = np.mgrid[: SHAPE[0], : SHAPE[1]].astype(np.float32) - TOP[::-1, None, None].astype(np.float32)


def _round_shading(x: np.ndarray, y: np.ndarray | float, random: np.random.Generator) -> np.ndarray:
    """The brightness of a unit ball, or with y = 0 of an upright cylinder."""
    lamp_x, lamp_y = random.normal([0, -0.3], 0.4).tolist()
    facing = (x * lamp_x + y * lamp_y + np.sqrt(np.maximum(1 - x * x - y * y, 0))) / (1 + lamp_x**2) ** 0.5
    facing = np.clip(facing, 0, 1)
    return np.asarray(0.4 + 0.55 * facing + random.uniform(0, 0.5) * facing**24)


def _print(grey: np.ndarray, centre: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A few letters, as of a logo."""
    ink = np.zeros(grey.shape, np.uint8)
    letters = "".join(map(chr, random.integers(65, 91, 3)))
    cv2.putText(ink, letters, (centre - [19, -6]).astype(int).tolist(), int(random.integers(5)), 0.6, (255,), 2)
    return np.where(ink > 127, random.uniform(0, 255), grey)


def microphone(random: np.random.Generator) -> Sprite:
    """A ball of wire or foam on a handle, perhaps with a broadcaster's flag."""
    foam = random.random() < 0.5
    radius = random.uniform(22, 36) if foam else random.uniform(17, 26)
    half = np.array([radius, radius * random.uniform(1, 1.5 if foam else 1.1)])
    centre, neck = TOP + np.array([0, half[1]]), radius * random.uniform(0.5, 0.7)
    head = filled(SHAPE, centre + half * rounded_box(random.uniform(0, 0.4))) / np.float32(255)
    handle = filled(SHAPE, centre + np.array([[-neck, 0], [neck, 0], [9, 240], [-9, 240]])) / np.float32(255)
    grey = (15 + 170 * random.random() ** 3) * _round_shading(_X / neck, 0, random)
    ball = (20 + 200 * random.random() ** (2.5 if foam else 1)) * (1 + 0.06 * noise(SHAPE, 1.5, random))
    if not foam:
        pitch = random.uniform(1, 1.8)
        ball *= 0.8 + 0.45 * np.sin(_X * pitch) * np.sin(_Y * pitch)
        ball[np.abs(_Y - half[1]) < 2] = random.uniform(20, 230)
    elif random.random() < 0.4:
        ball = _print(ball, centre, random)
    grey += head * (ball * _round_shading(_X / half[0], (_Y - half[1]) / half[1], random) - grey)
    opacity = np.maximum(head, handle)
    if random.random() < 0.25:
        middle = centre + np.array([0, half[1] + 22])
        flag = filled(SHAPE, middle + rounded_box(0.9) * [28, 20]) / np.float32(255)
        grey += flag * (_print(np.full(SHAPE, random.uniform(20, 240)), middle, random) - grey)
        opacity = np.maximum(opacity, flag)
    return Sprite.of(opacity, centre[None], random, grey=grey)


def cup(random: np.random.Generator) -> Sprite:
    """A mug, a paper cup or a bottle, tipped by any amount."""
    radius, height, tip = random.uniform(20, 42), random.uniform(55, 130), random.uniform(0.1, 0.7)
    foot, circle = radius * random.uniform(0.65, 1.1), rounded_box(0) * [1, tip]
    mouth = TOP + np.array([0, radius * tip])
    rim, base = mouth + radius * circle, mouth + np.array([0, height]) + foot * circle
    opacity = filled(SHAPE, cv2.convexHull(np.vstack([rim, base]).astype(np.float32))[:, 0])
    if random.random() < 0.4:
        stroke(opacity, [mouth + np.array([radius, height / 2]) + rounded_box(0.2) * [24, height / 3.3]], 255, 8)
    glaze = 250 - 230 * random.random() ** 2
    paint = np.full(SHAPE, glaze, np.uint8)
    if random.random() < 0.4:
        stroke(paint, [(rim + random.uniform(0.2, 0.7) * (base - rim))[:16]], random.uniform(0, 255), height / 5)
    if random.random() < 0.5:
        paint = _print(paint, mouth + np.array([0, height / 2]), random).astype(np.uint8)
    end = rim if random.random() < 0.5 else base
    paint[filled(SHAPE, end) > 127] = glaze * random.uniform(0.4, 0.9)
    stroke(paint, [end], min(glaze * 1.1 + 10, 255), 2)
    grey = paint * _round_shading(_X / max(radius, foot), 0, random)
    return Sprite.of(opacity / np.float32(255), mouth[None] + [[0, 5], [0, 15]], random, grey=grey)


def phone(random: np.random.Generator) -> Sprite:
    """From the back, with its lenses."""
    half = np.array([random.uniform(14, 36), random.uniform(60, 72)])
    centre = TOP + np.array([0, half[1]])
    outline = centre + half * rounded_box(0.85, 96)
    paint = np.full(SHAPE, 15 + 220 * random.random() ** 2, np.uint8)
    stroke(paint, [outline], random.uniform(10, 200), 4)
    for number in range(random.integers(1, 4)):
        lens = np.tile(centre - half + [12, 13 + 14 * number], (2, 1))
        stroke(paint, [lens], random.uniform(60, 200), 12)
        stroke(paint, [lens], 12, 8)
    if random.random() < 0.3:
        paint = _print(paint, centre, random)
    grey = paint * (1 + 0.15 * noise(SHAPE, 70, random))
    return Sprite.of(filled(SHAPE, outline) / np.float32(255), centre + np.array([[0, -40], [0, 0]]), random, grey=grey)


def outline(random: np.random.Generator) -> Sprite:
    """A blob, a polygon, a bar or a straight edge, for a piece of a scene to show through or a shadow to fill."""
    shape, centre = (320, 320), np.array([160.0, 160.0])
    kind = random.integers(5)
    if kind == 0:
        points = rounded_box(0, 48) * np.exp(0.25 * noise((48, 1), 6, random)) * random.uniform(18, 55, 2)
    elif kind == 1:
        points = rounded_box(0, int(random.integers(4, 8))) * random.uniform(25, 70, 2)
    elif kind == 2:
        points = rounded_box(random.random()) * random.uniform(15, 60, 2)
    elif kind == 3:
        points = rounded_box(0.9, 96) * [random.uniform(4, 25), 150]
    else:
        points = rounded_box(0.9, 96) * [150, 70] + [0, random.uniform(60, 88)]
        points += random.uniform(0, 5) * noise((96, 2), 3, random)
    softness = 1 + int(7 * random.random() ** 3)
    opacity = cv2.blur(filled(shape, centre + points), (softness, softness)) / np.float32(255)
    return Sprite.of(opacity, centre[None], random, toned=1)


def hair(random: np.random.Generator) -> Sprite:
    """A fringe, a lock swept over one eye, or stray strands. The anchor goes between the eyes."""
    shape, eyes = (270, 240), np.array([120.0, 115.0])
    style = random.choice(["fringe", "swept", "strays"], p=[0.35, 0.45, 0.2])
    parting = np.array([random.uniform(-45, 10), -95])
    if style == "fringe":
        ends = np.column_stack([np.linspace(-72, 72, 26), random.normal(random.uniform(-22, 10), 4, 26)])
        ends[:, 1] += random.normal(0, 0.12) * ends[:, 0]
    elif style == "swept":
        shares = np.linspace(0, 1, 22)
        ends = np.column_stack([random.uniform(-5, 45) * (1 - shares) + 82 * shares, random.normal(0, 12, 22)])
        ends[:, 1] += random.uniform(-10, 70) + random.uniform(0, 60) * shares
    else:
        ends = random.uniform([-60, -10], [75, 90], (random.integers(2, 7), 2))
    along = np.linspace(0, 1, 14)[:, None]
    light, opacity = np.full(shape, 85, np.uint8), np.zeros(shape, np.uint8)
    wave, bow = 5 * random.random() ** 3, random.uniform(0.8, 1.15)
    for end in random.permutation(ends):
        root = parting + np.array([0.35 * end[0], abs(end[0]) * 0.1])
        bend = np.array([end[0] * bow + random.normal(0, 5), -70])
        lock = eyes + (1 - along) ** 2 * root + 2 * along * (1 - along) * bend + along**2 * end
        lock[:, :1] += wave * along * np.sin(along * 12 + random.uniform(0, 2))
        brightness, width = random.normal(128, 18), 1.5 if style == "strays" else 4.5
        for shade in random.normal([-22, 0, 22], 8):
            count = 2 if style == "strays" else 7
            offsets = random.normal(0, width, (count, 1, 2)) * (1 - 0.5 * along)
            offsets += along**3 * random.normal(0, [2, 6], (count, 1, 2))
            stroke(light, list(lock + offsets), brightness + shade, 1)
            stroke(opacity, list(lock + offsets), 255, 1)
    rows = np.arange(shape[0], dtype=np.float32)[:, None] + 5 * noise(shape, (60, 6), random)
    sheen = 1 + random.uniform(0, 0.8) * np.exp(-(((rows - random.uniform(40, 90)) / 14) ** 2))
    cover = opacity / np.float32(255)
    # The face can be read between single hairs.
    hidden = np.clip((cv2.blur(cover, (7, 7)) - 0.45) / 0.35, 0, 1)
    return Sprite.of(cover, eyes[None], random, toned=light / 128 * sheen, hidden=hidden, shadow_reach=3)
