"""CuPy raw kernels, with TensorRT or torch."""
