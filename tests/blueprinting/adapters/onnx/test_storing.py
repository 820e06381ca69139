"""Bytes, files and text."""

import pytest

from blueprinting import InputError, Snapshot

onnx = pytest.importorskip("onnx")

CALL = """g (float[2] x) => (float[2] y) <float c = {-0.0}> { t = Add (x, c)  y = local.f (t) }
<domain: "local", opset_import: ["" : 18]>
f <a: float = 0.5> (p) => (q) { q = LeakyRelu <alpha: float = @a> (p) }"""


@pytest.mark.parametrize("name", ["m.onnx", "m.onnxtxt", "M.ONNXTXT"])
def test_a_written_file_reads_back_the_same(adapter, parse, tmp_path, name):
    model = parse(CALL)
    adapter.write(model, tmp_path / name)
    assert Snapshot.of(*adapter.read(tmp_path / name)) == Snapshot.of(model)


def test_a_snapshot_file_keeps_the_digest(parse, tmp_path):
    snapshot = Snapshot.of(parse(CALL))
    snapshot.save(tmp_path / "s.json")
    assert Snapshot.load(tmp_path / "s.json") == snapshot


def test_a_model_equals_its_copy_though_loading_adds_types(adapter, parse):
    model = parse(CALL)
    model.graph.initializers["c"].type = model.graph.initializers["c"].shape = None
    assert adapter.encode(adapter.decode(adapter.encode(model))) == adapter.encode(model)


def test_text_as_an_editor_on_windows_saves_it(adapter, parse, tmp_path):
    model = parse(CALL)
    path = tmp_path / "m.onnxtxt"
    path.write_text(adapter.show(model), encoding="utf-8-sig", newline="\r\n")
    assert Snapshot.of(*adapter.read(path)) == Snapshot.of(model)


def test_external_data_is_read_and_large_tensors_are_not_shown(adapter, tmp_path):
    proto = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["" : 18]> g () => (float[500] y) { y = Neg (w) }'
    )
    proto.graph.initializer.append(onnx.helper.make_tensor("w", 1, [500], bytes(2000), raw=True))
    onnx.save(proto, tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    (model,) = adapter.read(tmp_path / "m.onnx")
    (tmp_path / "m.data").unlink()
    assert repr(adapter.evaluate(model, 0)).startswith("y = [-0.0, -0.0")
    assert adapter.show(model).endswith("# the 500 elements of w are not shown")
    with pytest.raises(InputError, match=r"m\.data"):
        adapter.read(tmp_path / "m.onnx")


def test_what_the_text_form_cannot_hold_is_shown_in_a_comment(adapter, parse):
    model = parse(CALL)
    model.graph[0].doc_string = "two\nlines"
    assert adapter.show(model).endswith(r"# doc_string of Add t: 'two\nlines'")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.onnx", b"", "no graph"),
        ("m.onnx", b"version https://git-lfs", "cannot read it as an ONNX model"),
        ("m.onnxtxt", b"g (float x) => (float y) {\n y = Neg x\n}", "line: 2"),
        ("m.onnxtxt", b"g (float x) => (float y) { y = Neg (x)  y = Abs (x) }", "'y'"),
        ("m.onnx", b"\x08\x0a\x3a\x7f", "; export it again, or fetch all of it"),
        ("m.onnx", b"\x08\x0a\x3a\x02\x7a\x00", "sparse initializers; use a model without them"),
        ("m.onnxtxt", b"g (map(int64, float) x) => () {}", "Map types.*; use a model without them"),
        ("m.onnxtxt", b"g (float[99999999999999999999] x) => () {}", "range.*; correct it"),
        pytest.param("m.onnxtxt", b"g (" + b"seq(" * 10**5, "depth.*; correct it", id="deep"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(adapter, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as raised:
        adapter.read(tmp_path / name)
    (line,) = str(raised.value).splitlines()
    assert len(line) < 600


@pytest.mark.parametrize(
    "tensor",
    [
        onnx.TensorProto(name="w", data_type=onnx.TensorProto.STRING, string_data=[b"\xff"]),
        onnx.TensorProto(name="w", data_type=onnx.TensorProto.FLOAT, dims=[9], raw_data=bytes(4)),
    ],
    ids=["not UTF-8", "too little data"],
)
def test_a_model_that_has_no_text_is_shown_all_the_same(adapter, parse, tmp_path, tensor):
    proto = onnx.ModelProto.FromString(adapter.encode(parse(CALL)))
    proto.graph.initializer.append(tensor)
    model = adapter.decode(proto.SerializeToString())
    assert 'op_type: "LeakyRelu"' in adapter.show(model)
    with pytest.raises(InputError, match=r"m\.onnxtxt: .*; write a \.onnx file"):
        adapter.write(model, tmp_path / "m.onnxtxt")
