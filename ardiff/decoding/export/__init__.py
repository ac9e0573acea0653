"""Running a model through ONNX Runtime."""
