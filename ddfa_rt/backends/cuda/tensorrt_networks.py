"""Run the networks with TensorRT or TensorRT-RTX."""

from collections.abc import Sequence
from typing import Any

from ddfa_rt.backends.cuda.backend import TILE_COUNTS
from ddfa_rt.backends.cuda.engines import EngineCache, build_engine, logger, supports
from ddfa_rt.backends.cuda.gpu import Gpu
from ddfa_rt.backends.protocol import CudaUnavailableError, Step
from ddfa_rt.model_folder import ModelFolder
from ddfa_rt.networks.architecture import output_name


class TensorRtNetworks:
    def __init__(self, tensorrt: Any, gpu: Gpu, model: ModelFolder, most_faces: int) -> None:
        self.name = f"{tensorrt.__name__} {tensorrt.__version__}"
        if not supports(tensorrt, gpu.capability):
            raise CudaUnavailableError(f"it does not support {gpu.name}.")
        self._tensorrt, self._gpu = tensorrt, gpu
        self._cache = EngineCache(model.digest, self.name, gpu.name, most_faces)
        self._runtime = tensorrt.Runtime(logger(tensorrt))
        self._unchecked: dict[str, bytes] = {}
        self._engines = {}
        for name in model.architecture.device_networks():
            cached = self._cache.read(name)
            engine = self._runtime.deserialize_cuda_engine(cached) if cached else None
            if engine is None:
                most = TILE_COUNTS[-1] if name == "detector" else most_faces  # Each context has memory for this many.
                self._unchecked[name] = build_engine(tensorrt, model, name, most, gpu.capability)
                engine = self._runtime.deserialize_cuda_engine(self._unchecked[name])
            self._engines[name] = _succeeded(engine, "load an engine")

    @property
    def trusted(self) -> bool:
        return not self._unchecked

    def trust(self) -> None:
        """Only engines that have passed the check reach the cache."""
        while self._unchecked:
            self._cache.write(*self._unchecked.popitem())

    def bind(self, network: str, inputs: dict[str, Any], output: Any) -> Step:
        engine, settings = self._engines[network], []
        if self._tensorrt.__name__ == "tensorrt_rtx":
            # Else it starts on stand-in kernels while it compiles, and the graph would keep those.
            config, strategy = engine.create_runtime_config(), self._tensorrt.DynamicShapesKernelSpecializationStrategy
            config.dynamic_shapes_kernel_specialization_strategy = strategy.EAGER
            settings.append(config)
        context = _succeeded(engine.create_execution_context(*settings), "create a context")
        for name, array in inputs.items():
            _succeeded(context.set_input_shape(name, array.shape), f"take the shape of {name}")
        for name, array in {**inputs, output_name(network): output}.items():
            _succeeded(context.set_tensor_address(name, self._gpu.address(array)), f"take the address of {name}")

        def run(_kept_alive: object = settings) -> None:
            _succeeded(context.execute_async_v3(self._gpu.stream), "run a network")

        return run

    def capture(self, steps: Sequence[Step]) -> Step:
        return self._gpu.capture(steps)


def _succeeded(result: Any, action: str) -> Any:
    """TensorRT reports failure by what it returns."""
    if result is None or result is False:
        raise CudaUnavailableError(f"TensorRT could not {action}.")
    return result
