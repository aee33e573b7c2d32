import ctypes
import os
import shutil
import subprocess
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np
import pytest

from ddfa_rt.backends.cuda import sources
from ddfa_rt.backends.cuda.gpu import Gpu


class HostGpu(Gpu):
    """`Gpu`'s methods over host memory and the kernels' text compiled by g++. Work is queued until `wait`."""

    index, name, stream, capability = 0, "host", 1, "SM89"

    def __init__(self, libraries):
        self.libraries, self.queue, self.launches, self.uploaded = libraries, [], 0, 0
        self.callers_queue, self.host_addresses = [], set()

    current = nullcontext

    def pinned(self, shape, dtype):
        array = np.zeros(shape, dtype)
        self.host_addresses.add(array.ctypes.data)
        return array

    def empty(self, shape, dtype):
        return np.full(shape, 99, dtype)

    @contextmanager
    def after_the_caller(self):
        yield
        self.queue += self.callers_queue
        self.callers_queue.clear()

    def view(self, source):
        return source.memory

    def fetch(self, array):
        self.wait()
        return array.copy()

    def allocate(self, values):
        self.wait()
        array = np.array(values, order="C")
        self.host_addresses.discard(array.ctypes.data)
        return array

    def address(self, array):
        return array.ctypes.data

    def copy(self, target, source, size):
        self.uploaded += size * (target not in self.host_addresses)
        self.queue.append(lambda: ctypes.memmove(target, source, size))

    def _launcher(self, name, blocks, arguments):
        assert all(isinstance(value, (np.ndarray, np.int32, np.float32)) for value in arguments)
        cells = [np.array(value.ctypes.data if isinstance(value, np.ndarray) else value) for value in arguments]
        pointers = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        return lambda _alive=(cells, arguments): self.queue.append(lambda: self.libraries[name].run(blocks, pointers))

    def capture(self, steps):
        assert not self.queue
        for step in steps:
            step()
        graph, self.queue = self.queue, []

        def launch():
            self.launches += 1
            self.queue += graph

        return launch

    def wait(self):
        while self.queue:
            self.queue.pop(0)()


@pytest.fixture(scope="session")
def host_libraries(tmp_path_factory):
    if not shutil.which("g++"):
        pytest.skip("needs g++")
    folder, libraries = tmp_path_factory.mktemp("kernels"), {}
    for name in sources.FILES:
        text = (
            sources.source(name)
            + f'\nextern "C" void run(int blocks, void** arguments) {{ launch({name}, blocks, arguments); }}'
        )
        shim = Path(__file__).with_name("shim.h")
        line = [
            "g++",
            "-std=c++20",
            "-O1",
            "-shared",
            "-fPIC",
            "-pthread",
            "-include",
            shim,
            "-x",
            "c++",
            "-",
            "-o",
            folder / f"{name}.so",
        ]
        subprocess.run(line, input=text, text=True, check=True)
        libraries[name] = ctypes.CDLL(folder / f"{name}.so")
    return libraries


@pytest.fixture
def host_gpu(host_libraries):
    return HostGpu(host_libraries)


@pytest.fixture(scope="session")
def real_gpu():
    try:
        return Gpu(0)
    except Exception as error:
        (pytest.fail if os.environ.get("DDFA_REQUIRE_CUDA") == "1" else pytest.skip)(f"no CUDA GPU: {error}")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda *_, **__: tmp_path / "cache")
