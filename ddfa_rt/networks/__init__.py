"""The networks' sizes, as torch modules and as ONNX graphs."""
