"""Name the parts of the face's mesh."""

from itertools import pairwise

import numpy as np
from matplotlib.path import Path as Polygon
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ddfa_rt.base.arrays import BoolArray, Int32Array
from ddfa_rt.morphable.face_model import FaceModel
from ddfa_rt.training.shape import anatomy

# Outlines from the front, in `anatomy.py`'s millimetres. Those that start on the midline go on round the other side.
NOSE = (0, -4), (8, -4), (11, 15), (20, 34), (21, 45), (14, 51), (0, 52)
FOREHEAD = (0, -70), (35, -66), (54, -46), (57, -26), (34, -29), (0, -23)
CHIN = (0, 91), (16, 92), (25, 103), (19, 115), (0, 119)
CHEEK = (24, 22), (40, 18), (60, 18), (65, 36), (56, 60), (42, 62), (30, 46)
OVAL_TOP = (69, -22, 30), (56, -50, 8), (32, -66, -8), (0, -70, -14)
BROW_MM, LASH_LINE_MM, EYELID_MM = 4.5, 3.2, 10


def named_regions(model: FaceModel) -> dict[str, Int32Array]:
    """Areas are in rising order. Lines run along the mesh's edges, and are in their own order."""
    points, twins = model.face.mean + anatomy.PIVOT, model.mirror_twins
    landmarks = model.landmarks.mean + anatomy.PIVOT
    first, second = model.edges[:, :2].T
    lengths = np.linalg.norm(points[first] - points[second], axis=1)
    graph = sparse.csr_array((lengths, (first, second)), shape=(len(points),) * 2)
    skin = model.source_vertices[: len(points)] < min(anatomy.IRIS[0])

    def line(stops: list[int]) -> list[int]:
        path = stops[:1]
        for start, end in pairwise(stops):
            towards = dijkstra(graph, False, end, return_predecessors=True)[1]
            while start != end:
                path.append(start := towards[start])
        return path

    def nearest(places: object) -> list[int]:
        gaps = np.linalg.norm(points - np.array(places)[:, None], axis=2)
        return list(np.where(skin, gaps, np.inf).argmin(1))

    def within(mm: float, vertices: list[int]) -> BoolArray:
        return np.asarray(dijkstra(graph, False, vertices, min_only=True) <= mm)

    def both_sides(outwards: list[int]) -> list[int]:
        return [*twins[outwards[:0:-1]], *outwards]

    def loop(upper: list[int], lower: list[int]) -> list[int]:
        return [*upper, *lower[-2:0:-1]]

    def enclosed(vertices: list[int]) -> BoolArray:
        return Polygon(model.uv[vertices]).contains_points(model.uv) | np.isin(np.arange(len(points)), vertices)

    def from_the_front(outline: tuple[tuple[int, int], ...]) -> BoolArray:
        whole = [*outline, *((-x, y) for x, y in outline[::-1] if outline[0][0] == 0)]
        return np.asarray(Polygon(whole).contains_points(points[:, :2]) & skin)

    number = {source: vertex for vertex, source in enumerate(model.source_vertices.tolist())}
    chains = {name: line([number[source] for source in chain]) for name, chain in anatomy.CHAINS.items()}
    across = {name: both_sides(chains[name]) for name in ("upper_lip", "lower_lip", "upper_seam", "lower_seam")}
    outer, inner = loop(across["upper_lip"], across["lower_lip"]), loop(across["upper_seam"], across["lower_seam"])
    lips = enclosed(outer)
    corner_v = model.uv[chains["upper_seam"][-1], 1]
    upper_lid, eye = chains["upper_lid"], loop(chains["upper_lid"], chains["lower_lid"])
    above_eye = model.uv[:, 1] <= np.interp(model.uv[:, 0], *model.uv[upper_lid].T) + 1e-4
    brow = np.concatenate([np.linspace(*pair, 10) for pair in pairwise(landmarks[22:27])])
    left = {
        "eye": eye,
        "eyeball": ~skin & (points[:, 0] > 0),
        "lash_line": within(LASH_LINE_MM, upper_lid) & above_eye,
        "eyelid": within(EYELID_MM, upper_lid[3:]) & above_eye,
        "brow": skin & (np.linalg.norm(points[:, None] - brow, axis=2).min(1) < BROW_MM),
        "cheek": from_the_front(CHEEK),
    }
    half_oval = line(nearest([*landmarks[8:17], *OVAL_TOP]))
    regions = {
        "skin": skin,
        "oval": [*half_oval, *twins[half_oval[-2:0:-1]]],
        "forehead": from_the_front(FOREHEAD),
        "nose": from_the_front(NOSE),
        "chin": from_the_front(CHIN),
        "lips": lips,
        "upper_lip": lips & (model.uv[:, 1] <= corner_v),
        "lower_lip": lips & (model.uv[:, 1] >= corner_v),
        "outer_lips": outer,
        "inner_lips": inner,
    }
    for name, part in left.items():
        regions[f"left_{name}"], regions[f"right_{name}"] = part, twins[part] if isinstance(part, list) else part[twins]
    return {
        name: np.array(part if isinstance(part, list) else np.flatnonzero(part), np.int32)
        for name, part in regions.items()
    }
