"""ONNX graphs as models: scored by onnxruntime, and read for their trees or weights."""
