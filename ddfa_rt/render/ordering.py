"""The order in which faces are painted."""

from collections.abc import Iterable

from ddfa_rt.face import Face


def far_to_near(faces: Iterable[Face]) -> list[Face]:
    return sorted(faces, key=lambda face: -face.pose.position_mm[2])
