"""Build TensorRT engines, and keep them on disk. With TensorRT-RTX this much needs no GPU."""

import hashlib
import logging
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from ddfa_rt.backends.protocol import CudaUnavailableError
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


def build_engine(tensorrt: Any, model: ModelFolder, stage: int, most_faces: int, capability: str) -> bytes:
    """One stage in float16, for any number of faces up to the most, on a GPU such as "SM89"."""
    from ddfa_rt.onnx_graph import stage_graph

    builder = tensorrt.Builder(logger(tensorrt))
    network = builder.create_network(1 << int(tensorrt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = tensorrt.OnnxParser(network, logger(tensorrt))
    graph = stage_graph(model.architecture, model.weights(f"stage{stage + 1}"), "float16")
    if not parser.parse(graph):
        raise CudaUnavailableError(f"TensorRT cannot read stage {stage + 1}: {parser.get_error(0)}")
    profile = builder.create_optimization_profile()
    for name, (shape, _) in model.architecture.stage_inputs().items():
        profile.set_shape(name, (1, *shape), (1, *shape), (most_faces, *shape))
    config = builder.create_builder_config()
    config.add_optimization_profile(profile)
    if tensorrt.__name__ == "tensorrt_rtx":
        config.set_flag(tensorrt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # Else it may allocate while it is captured.
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(tensorrt.ComputeCapability, capability), 0)
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        raise CudaUnavailableError(f"TensorRT could not build stage {stage + 1}.")
    return bytes(engine)


class EngineCache:
    """Files named after everything that an engine depends on, each starting with its own checksum."""

    def __init__(self, *key: object) -> None:
        self.folder = platformdirs.user_cache_path("ddfa-rt", appauthor=False) / "engines"
        self._key = hashlib.sha256(repr(key).encode()).hexdigest()[:24]

    def path(self, stage: int) -> Path:
        return self.folder / f"{self._key}-stage{stage + 1}.engine"

    def read(self, stage: int) -> bytes | None:
        """None if the engine is missing or damaged."""
        try:
            content = self.path(stage).read_bytes()
        except OSError:
            return None
        engine = content[DIGEST_SIZE:]
        return engine if hashlib.sha256(engine).digest() == content[:DIGEST_SIZE] else None

    def write(self, stage: int, engine: bytes) -> None:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                partial = Path(scratch) / "engine"
                partial.write_bytes(hashlib.sha256(engine).digest() + engine)
                partial.replace(self.path(stage))
        except OSError as error:
            log.warning("The TensorRT engine could not be cached, so it will be built again next time: %s", error)
