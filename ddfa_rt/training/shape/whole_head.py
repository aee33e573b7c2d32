"""Complete the face model's head: line its mouth, give it teeth and a tongue, even its edges, and lay it flat."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import splu

from ddfa_rt.base import geometry
from ddfa_rt.base.arrays import FloatArray, Int32Array
from ddfa_rt.morphable.face_model import BLENDSHAPES, FaceModel
from ddfa_rt.morphable.head import PARTS, SWATCHES
from ddfa_rt.training.shape import anatomy, teeth

TONGUE = range(13348, 13574)  # anny's numbers.
EDGE_MM, NECK_MM = 22, 40  # Bumps shorter than this are smoothed away.
DECAY = 0.3  # How quickly a move of the face's edge dies away over the skin.
MOUTH_MIDDLE, LINING_SHRINK = (0, 72, 15), 0.2  # anny's lining is roomy enough to come through a thin face.
FACE_MIDDLE, FACE_SHARE, UV_RADIUS, UV_ROUNDS = (0.5, 0.62), 0.625, 0.495, 8  # In the texture.


def whole_head(
    model: FaceModel, reference: FloatArray, body: Int32Array, expressions: FloatArray
) -> dict[str, np.ndarray]:
    """From anny's (V, 3) reference, triangles and (52, V, 3) blendshapes. `morphable/head.py` reads the result."""
    face_count, known = len(model.uv), len(model.mean)
    outer = model.head_triangles[: -len(anatomy.mouth_seal(reference))]
    skull = outer[(outer >= face_count).any(1)]
    edge, *holes = _borders(model.triangles, model.mean)
    neck, rim = _borders(outer, model.mean)[0], max(holes, key=lambda loop: model.mean[loop, 1].mean())

    lining, tongue = _behind(model.source_vertices, rim, body), body[np.isin(body[:, 0], TONGUE)]
    added = np.concatenate([np.setdiff1d(lining, model.source_vertices), TONGUE])
    number = np.full(len(reference), -1)
    number[[*model.source_vertices, *added]] = np.arange(known + len(added))
    (upper, upper_gum), (lower, lower_gum) = map(teeth.teeth_and_gum, (teeth.UPPER, teeth.LOWER))
    arches = teeth.joined([upper, upper_gum, lower, lower_gum])
    triangles = np.vstack([model.triangles, skull, number[lining], number[tongue], arches.triangles + number.max() + 1])
    sizes = [
        known,
        len(added) - len(TONGUE),
        len(TONGUE),
        *(len(m.points) for m in (upper, upper_gum, lower, lower_gum)),
    ]
    names = ["skin", "mouth", "tongue", "teeth", "gums", "teeth", "gums"]
    parts = np.repeat([PARTS.index(name) for name in names], sizes)
    is_eye = model.source_vertices >= min(anatomy.IRIS[0])
    parts[:known][is_eye] = PARTS.index("eyes")
    total, in_lining = len(parts), np.flatnonzero(parts == PARTS.index("mouth"))

    # Inside the mouth, identity is taken from the lips: the lining's from those beside it, the rest's from all of them.
    from_rim = np.full((total, len(rim)), 1 / len(rim))
    from_rim[in_lining] = _spread(_graph(number[lining], total), rim, in_lining)
    mean = np.vstack([model.mean + anatomy.PIVOT, reference[added], arches.points])
    depth_in_mouth = np.clip((mean[in_lining, 2] - mean[rim, 2].max()) / 10, 0, 1)
    mean[in_lining] -= LINING_SHRINK * depth_in_mouth[:, None] * (mean[in_lining] - MOUTH_MIDDLE)
    lips_shift = mean[rim] - reference[model.source_vertices[rim]]
    mean[known : known + len(added)] += from_rim[known : known + len(added)] @ lips_shift

    ours = model.head.basis[-len(BLENDSHAPES) :].reshape(len(BLENDSHAPES), -1, 3)
    theirs = expressions[:, model.source_vertices]
    travel = (ours * theirs).sum((1, 2)) / np.maximum(np.square(theirs).sum((1, 2)), 1e-9)
    travel[[name.startswith(("eye", "brow")) for name in BLENDSHAPES]] = 0
    travel[BLENDSHAPES.index("tongueOut")] = 1
    moves = np.zeros((len(BLENDSHAPES), total - known, 3))
    moves[:, : len(added)] = expressions[:, added] * travel[:, None, None]
    lower_count = len(lower.points) + len(lower_gum.points)
    chin = np.flatnonzero((mean[:face_count, 1] > 100) & (mean[:face_count, 2] < 10))
    jaw = np.concatenate([model.source_vertices[chin], TONGUE])
    for action, name in enumerate(BLENDSHAPES):
        if name.startswith("jaw"):
            matrix, shift = geometry.similarity(reference[jaw], reference[jaw] + expressions[action, jaw])
            moves[action, -lower_count:] = mean[-lower_count:] @ (matrix.T - np.eye(3)) + shift

    in_skull = np.arange(face_count, known)
    bending = np.zeros((total, len(edge) + len(rim)))
    bending[in_skull, : len(edge)] = _spread(_graph(skull, total), edge, in_skull, DECAY)
    bending[in_lining, len(edge) :] = from_rim[in_lining]
    evening = _evening(model.triangles, edge, model.mean, np.unique(model.landmark_vertices), EDGE_MM)
    return {
        "triangles": triangles.astype(np.int32),
        "parts": parts.astype(np.uint8),
        "uv": _flat(model, skull, edge, neck, parts, evening).astype(np.float32),
        "inner_mean": (mean[known:] - anatomy.PIVOT).astype(np.float32),
        "inner_expressions": moves.round(2).astype(np.float16),
        "inner_identity": from_rim[known:].astype(np.float16),
        "rim": rim,
        "edge": edge,
        "bending": bending[face_count:].round(3).astype(np.float16),
        "edge_evening": evening,
        "neck": neck,
        "neck_evening": _evening(skull, neck, model.mean, np.arange(face_count), NECK_MM),
    }


def _graph(triangles: Int32Array, count: int) -> sparse.csr_array:
    sides = sparse.csr_array(
        (np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())), shape=(count, count)
    )
    return sides + sides.T


def _borders(triangles: Int32Array, points: FloatArray) -> list[Int32Array]:
    """The loops of vertices where the surface ends, the widest first."""
    sides = set(zip(triangles.ravel().tolist(), np.roll(triangles, -1, 1).ravel().tolist(), strict=True))
    following, loops = {a: b for a, b in sorted(sides) if (b, a) not in sides}, []
    while following:
        loop = [next(iter(following))]
        while (vertex := following.pop(loop[-1])) != loop[0]:
            loop.append(vertex)
        loops.append(np.array(loop, np.int32))
    return sorted(loops, key=lambda loop: -np.ptp(points[loop, 0]))


def _behind(outer: Int32Array, rim: Int32Array, body: Int32Array) -> Int32Array:
    """anny's triangles that carry on inwards from a rim of the outer surface."""
    rest = body[~np.isin(body, outer).all(1)]
    pieces = connected_components(_graph(rest, body.max() + 1))[1]
    return np.asarray(rest[pieces[rest[:, 0]] == pieces[outer[rim[0]]]])


def _spread(graph: sparse.sparray, held: np.ndarray, free: np.ndarray, decay: float = 0) -> FloatArray:
    """(free, held): each free vertex's share of each held one's value, as heat spreads. Other vertices stay at 0."""
    rows = sparse.csr_array(laplacian(graph, use_out_degree=True))[free]
    inner = rows[:, free] + (decay + 1e-9) * sparse.eye_array(len(free))
    return np.asarray(splu(inner.tocsc()).solve(-rows[:, held].toarray()))


def _evening(triangles: Int32Array, loop: Int32Array, points: FloatArray, fixed: np.ndarray, mm: float) -> np.ndarray:
    """(V, loop): the vertices' moves, as sums of the loop's positions, that make the loop a smooth line."""
    along = np.cumsum(np.linalg.norm(points[loop] - points[np.roll(loop, 1)], axis=1))
    apart = (along - along[:, None] + along[-1] / 2) % along[-1] - along[-1] / 2
    smoothing = np.empty_like(apart)
    for row, distances in enumerate(
        apart
    ):  # A parabola through each neighbourhood, since a mean would shrink the loop.
        closeness = np.exp(-np.square(distances / mm) / 4)
        smoothing[row] = np.linalg.pinv(np.vander(distances, 3) * closeness[:, None])[-1] * closeness
    moves, free = np.zeros((len(points), len(loop))), np.setdiff1d(triangles, [*loop, *fixed])
    moves[loop] = smoothing - np.eye(len(loop))
    moves[free] = _spread(_graph(triangles, len(points)), loop, free, 2) @ moves[loop]
    moves[np.linalg.norm(moves @ points[loop], axis=1) < 0.1] = 0
    return moves.astype(np.float32)


def _areas(points: FloatArray, triangles: Int32Array) -> np.ndarray:
    """Around each vertex."""
    a, b, c = points[triangles.T]
    return np.bincount(triangles.ravel(), np.linalg.norm(np.cross(b - a, c - a), axis=1).repeat(3))


def _flat(
    model: FaceModel, skull: Int32Array, edge: Int32Array, neck: Int32Array, parts: np.ndarray, evening: FloatArray
) -> FloatArray:
    """The face's own layout in the middle, and the rest of the skin round it, out to the neck, with no seam."""
    uv = np.zeros((len(parts), 2))
    uv[: len(model.uv)] = FACE_MIDDLE + FACE_SHARE * (model.uv - 0.5)
    uv[: len(model.uv)] += evening[: len(model.uv)] @ uv[edge]
    x, _, z = (model.mean[neck] - model.mean[neck].mean(0) * [0, 0, 1]).T
    edge_angles, neck_angles = np.arctan2(*(uv[edge] - FACE_MIDDLE).T), np.arctan2(x, -z)
    held, angles = np.concatenate([edge, neck]), np.concatenate([edge_angles, neck_angles])
    polar = np.column_stack([np.sin(angles), np.cos(angles), np.isin(held, neck)])
    uv[neck] = 0.5 + UV_RADIUS * polar[len(edge) :, :2]
    free = np.setdiff1d(skull, held)
    springs = _graph(skull, len(parts)).tocoo()
    for _ in range(UV_ROUNDS):  # Vertices are drawn towards the neighbours that have more than their share of room.
        # In polar coordinates, since straight springs would be pulled across the face.
        sines, cosines, outwards = (_spread(springs, held, free) @ polar).T
        angles = np.arctan2(sines, cosines)
        for axis, rim in enumerate((np.sin(angles), np.cos(angles))):
            inner = np.interp(angles, edge_angles, uv[edge, axis], period=2 * np.pi)
            uv[free, axis] = inner + outwards * (0.5 + UV_RADIUS * rim - inner)
        room = _areas(np.pad(uv, ((0, 0), (0, 1))), skull)[springs.col] / _areas(model.mean, skull)[springs.col]
        springs.data *= (room / np.median(room)) ** 0.2
    eyes = np.flatnonzero(parts == PARTS.index("eyes"))
    uv[eyes] = model.uv[eyes]
    for name, (place, _) in SWATCHES.items():
        uv[parts == PARTS.index(name)] = place
    uv[parts == PARTS.index("mouth")] = uv[model.landmark_vertices[[62, 66], 0]].mean(0)
    return uv
