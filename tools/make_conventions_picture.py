"""Draw docs/conventions.png: the axes, and the 68 landmarks on the mean face."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import Float32Array
from ddfa_rt.base.rasteriser import FAR, render, shading
from ddfa_rt.model_folder import open_model
from ddfa_rt.morphable.face_model import BLENDSHAPES
from ddfa_rt.morphable.layout import EXPRESSION, PARAMETER_COUNT

SIDE = 900
AXES = {"x": ((125, 0, 0), "#d22"), "y": ((0, 125, 0), "#181"), "z": ((0, 0, 150), "#24d")}


def posed(pixels_per_mm: float, turn_deg: tuple[float, float, float]) -> Float32Array:
    parameters = np.zeros(PARAMETER_COUNT, np.float32)
    parameters[:6] = *geometry.turn(np.radians(turn_deg)) * pixels_per_mm**0.5, SIDE / 2, SIDE / 2
    parameters[EXPRESSION][BLENDSHAPES.index("jawOpen")] = 0.3
    return parameters


def main() -> None:
    model, figure = open_model().face_model, Figure(figsize=(13, 6.8), layout="constrained")
    frontal, turned = posed(4.4, (0, 0, 0)), posed(2.6, (0, -40, 0))
    charts = figure.subplots(1, 2)
    for chart, parameters in zip(charts, (frontal, turned), strict=True):
        vertices = model.face.in_image(parameters)
        light, depth = render(
            vertices, model.triangles, shading(vertices, model.triangles)[:, None].repeat(3, 1), (SIDE, SIDE)
        )
        chart.imshow(np.where(depth[..., None] < FAR, np.minimum(0.5 + 0.45 * light, 1), 1))
        chart.set(xticks=[], yticks=[], xlabel="image x →", ylabel="← image y")
    for number, (x, y, _) in enumerate(model.landmarks.in_image(frontal)):
        charts[0].plot(x, y, ".", color="#d22", markersize=4)
        below = number in (40, 41, 46, 47, 32, 33, 34, 48, *range(54, 60), 61, 62, 63)
        charts[0].text(x, y + (17 if below else -5), str(number), fontsize=8, ha="center")
    charts[0].set_title("The landmarks. The subject's left is on the right")
    origin = geometry.project(turned, model.origin[None])[0, :2]
    for name, (direction, colour) in AXES.items():
        tip = geometry.project(turned, model.origin[None] + direction)[0, :2]
        arrow = {"arrowstyle": "<-", "color": colour, "linewidth": 2}
        charts[1].annotate(name, origin, tip, color=colour, fontsize=16, arrowprops=arrow, ha="center", va="center")
    charts[1].set_title("The head's axes, from between the ears, at a yaw of +40°")
    figure.savefig(Path(__file__).parents[1] / "docs/conventions.png", dpi=85)


if __name__ == "__main__":
    main()
