"""numba kernels and onnxruntime."""
