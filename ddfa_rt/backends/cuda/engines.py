"""Build TensorRT engines, and keep them on disk. With TensorRT-RTX this much needs no GPU."""

import hashlib
import logging
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from ddfa_rt.backends.protocol import CudaUnavailableError
from ddfa_rt.base.pending import whole_file
from ddfa_rt.model_folder import ModelFolder

log = logging.getLogger("ddfa_rt")
DIGEST_SIZE = hashlib.sha256().digest_size


@cache
def logger(tensorrt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so there is one for the life of the process."""
    return tensorrt.Logger(tensorrt.Logger.ERROR)


def supports(tensorrt: Any, capability: str) -> bool:
    """TensorRT-RTX has no kernels for data-centre GPUs such as the H100."""
    return tensorrt.__name__ != "tensorrt_rtx" or hasattr(tensorrt.ComputeCapability, capability)


def build_engine(tensorrt: Any, model: ModelFolder, name: str, most_faces: int, capability: str) -> bytes:
    """One network in float16, for any number of faces (or tiles) up to the most, on a GPU such as "SM89"."""
    from ddfa_rt.networks.onnx_graph import network_graph

    builder = tensorrt.Builder(logger(tensorrt))
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, logger(tensorrt))
    graph = network_graph(model.architecture, name, model.weights(name), "float16")
    if not parser.parse(graph):
        raise CudaUnavailableError(f"TensorRT cannot read the {name} network: {parser.get_error(0)}")
    profile = builder.create_optimization_profile()
    rows = model.architecture.rows_a_face(name)
    for key, (shape, _) in model.architecture.inputs(name).items():
        profile.set_shape(key, (1, *shape), (rows, *shape), (rows * most_faces, *shape))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    if tensorrt.__name__ == "tensorrt_rtx":
        config.set_flag(tensorrt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # Else it may allocate while it is captured.
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(tensorrt.ComputeCapability, capability), 0)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise CudaUnavailableError(f"TensorRT could not build the {name} network.")
    return bytes(engine)


class EngineCache:
    """Files named after everything that an engine depends on, each starting with its own checksum."""

    def __init__(self, *key: object) -> None:
        self.folder = platformdirs.user_cache_path("ddfa-rt", appauthor=False) / "engines"
        self._key = hashlib.sha256(repr(key).encode()).hexdigest()[:24]

    def path(self, name: str) -> Path:
        return self.folder / f"{self._key}-{name}.engine"

    def read(self, name: str) -> bytes | None:
        """None if the engine is missing or damaged."""
        try:
            content = self.path(name).read_bytes()
        except OSError:
            return None
        engine = content[DIGEST_SIZE:]
        return engine if hashlib.sha256(engine).digest() == content[:DIGEST_SIZE] else None

    def write(self, name: str, engine: bytes) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with whole_file(self.path(name), overwrite=True) as path:
                path.write_bytes(hashlib.sha256(engine).digest() + engine)
        except OSError as error:
            log.warning("The TensorRT engine could not be cached, so it will be built again next time: %s", error)
