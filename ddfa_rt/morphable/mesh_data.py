"""Tables that go with the mesh's fixed numbering, and so serve every model. tools/make_mesh_data.py makes them."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import MappingProxyType

import numpy as np

from ddfa_rt.base.arrays import read_only

FOLDER = Path(__file__).with_name("data")


@cache
def mesh_data(name: str) -> Mapping[str, np.ndarray]:
    with np.load(FOLDER / f"{name}.npz") as archive:
        return MappingProxyType({key: read_only(archive[key]) for key in archive})
