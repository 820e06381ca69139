from importlib.util import find_spec

import pytest

HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1]>\n'


@pytest.fixture
def adapter():
    pytest.importorskip("onnx_ir")
    if not find_spec("onnxruntime"):  # the adapter must be the first to import it
        pytest.skip("onnxruntime is not installed")
    from blueprinting.adapters.onnx import OnnxAdapter

    return OnnxAdapter()


@pytest.fixture
def parse(adapter, tmp_path):
    def parse(text):
        path = tmp_path / "parsed.onnxtxt"
        path.write_text(text if text.startswith("<") else HEADER + text, encoding="utf-8")
        (model,) = adapter.read(path)
        return model

    return parse
