"""ONNX models, as `onnx_ir.Model`. Importing this package registers the adapter."""

from blueprinting.adapters.onnx.adapter import OnnxAdapter
from blueprinting.ir.hooks import register

register(OnnxAdapter())
