"""External data, and models that are too large for protobuf."""

import os
import tracemalloc

import pytest

from blueprinting import InputError, PassError, PassManager, Snapshot, adopt
from blueprinting.errors import LimitError

ir = pytest.importorskip("onnx_ir")
np = pytest.importorskip("numpy")
onnx = pytest.importorskip("onnx")

MODEL = """g (float[2] x, bool c) => (float[2] y) <float[2] w = {1, 2}> {
    t = Add (x, w)
    y = local.f (t, c)
}
<domain: "local", opset_import: ["" : 18]>
f (p, on) => (q) {
    k = Constant <value = float[2] k {3, 4}> ()
    q = If (on) <
        then_branch = a () => (float[2] r) <float[2] v = {5, 6}> { r = Mul (k, v) },
        else_branch = b () => (float[2] s) <float[2] u = {7, 8}> { s = Mul (p, u) }
    >
}"""
GIB = 2**30


def computes_the_same(adapter, first, second):
    return adapter.same_results(second, adapter.evaluate(first, 0), adapter.evaluate(second, 0))


def moving_out(folder, then=lambda: None):
    def move_out(model):
        ir.external_data.unload_from_model(model, folder, "w.data", size_threshold_bytes=0)
        then()
        return ir.passes.PassResult(model, True)

    return adopt(move_out, ir=ir.Model)


def test_moving_weights_out_is_a_change_that_keeps_the_results(adapter, parse, tmp_path):
    output = PassManager().run(moving_out(tmp_path), parse(MODEL)).snapshot
    (tmp_path / "w.data").write_bytes(b"another run's")
    assert output.is_intact()
    assert output != Snapshot.of(parse(MODEL))
    assert "# w is stored in 'w.data'" in str(output)
    assert computes_the_same(adapter, parse(MODEL), output.ir)


def test_weights_that_were_read_back_may_be_moved_out_again(parse, tmp_path):
    once = PassManager().run(moving_out(tmp_path), parse(MODEL)).snapshot
    assert PassManager().run(moving_out(tmp_path), once.ir).snapshot == once


def test_wrong_external_data_changes_the_results(adapter, parse, tmp_path):
    spoil = moving_out(tmp_path, lambda: (tmp_path / "w.data").write_bytes(bytes(24)))
    assert not computes_the_same(
        adapter, parse(MODEL), PassManager().run(spoil, parse(MODEL)).snapshot.ir
    )


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: os.truncate(path, 3)])
def test_an_output_whose_external_data_is_missing_is_invalid(parse, tmp_path, spoil):
    with pytest.raises(PassError, match="the external data of w cannot be read"):
        PassManager().run(moving_out(tmp_path, lambda: spoil(tmp_path / "w.data")), parse(MODEL))


@pytest.fixture
def saved(parse, tmp_path):
    """MODEL with all four tensors in one file, each with an offset but no length."""

    def saved(name):
        proto, folder = ir.to_proto(parse(MODEL)), tmp_path / "corpus"
        constant, choice = proto.functions[0].node
        inner = [branch.g.initializer[0] for branch in choice.attribute]
        folder.mkdir()
        with (folder / "m.data").open("wb") as file:
            for tensor in (proto.graph.initializer[0], constant.attribute[0].t, *inner):
                tensor.data_location = tensor.EXTERNAL
                tensor.external_data.add(key="location", value="m.data")
                tensor.external_data.add(key="offset", value=str(file.tell()))
                file.write(np.float32(tensor.float_data).tobytes())
                tensor.ClearField("float_data")
        is_text = name.endswith("txt")
        content = onnx.printer.to_text(proto).encode() if is_text else proto.SerializeToString()
        (folder / name).write_bytes(content)
        return folder / name

    return saved


@pytest.mark.parametrize("name", ["m.onnx", "m.onnxtxt"])
def test_external_data_is_found_wherever_a_tensor_stands(adapter, parse, saved, name):
    path = saved(name)
    files = {file: file.read_bytes() for file in path.parent.iterdir()}
    (model,) = adapter.read(path)
    assert list(adapter.problems(model)) == []
    assert computes_the_same(adapter, parse(MODEL), model)
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == files


def test_a_model_that_onnx_ir_loaded_can_be_pinned(adapter, parse, tmp_path):
    ir.save(parse(MODEL), tmp_path / "m.onnx", external_data="m.data", size_threshold_bytes=0)
    snapshot = Snapshot.of(ir.load(tmp_path / "m.onnx"))
    snapshot.verify()
    assert computes_the_same(adapter, parse(MODEL), snapshot.copy_of_ir())


def test_cut_external_data_is_named_with_the_fix(adapter, saved):
    path = saved("m.onnx")
    os.truncate(path.with_name("m.data"), 10)
    with pytest.raises(InputError, match=r"m\.onnx: .*external data.*a whole copy of m\.data"):
        adapter.read(path)


def test_a_snapshot_cannot_have_a_file_read(adapter, saved):
    with pytest.raises(InputError, match="refers to external data"):
        adapter.decode(saved("m.onnx").read_bytes())


@pytest.fixture
def little_memory():
    tracemalloc.start()
    yield
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**26


def sparse_tensors(folder, count, size):
    with (folder / "big.data").open("wb") as file:
        file.truncate(count * size)
    options = {"dtype": ir.DataType.UINT8, "shape": ir.Shape([size]), "base_dir": folder}
    return [
        ir.ExternalTensor("big.data", n * size, size, name=f"big{n}", **options)
        for n in range(count)
    ]


def with_initializers(model, tensors):
    for tensor in tensors:
        model.graph.register_initializer(ir.Value(name=tensor.name, const_value=tensor))
    return model


@pytest.mark.parametrize(("count", "size"), [(1, 3 * GIB), (5, GIB // 2)])
def test_a_file_with_too_much_external_data(adapter, parse, tmp_path, little_memory, count, size):
    model = with_initializers(parse(MODEL), sparse_tensors(tmp_path, count, size))
    (tmp_path / "big.onnx").write_bytes(ir.to_proto(model).SerializeToString())
    with pytest.raises(LimitError, match=r"^\S*big\.onnx: .*limit of 2 GiB; use a smaller one.*$"):
        adapter.read(tmp_path / "big.onnx")


def test_a_file_that_is_too_large_itself(adapter, tmp_path, little_memory):
    with (tmp_path / "big.onnx").open("wb") as file:
        file.truncate(3 * GIB)
    with pytest.raises(LimitError, match=r"big\.onnx: .*over the limit.*as external data"):
        adapter.read(tmp_path / "big.onnx")


@pytest.mark.parametrize("is_external", [False, True])
def test_an_output_that_is_too_large_is_past_a_limit(parse, tmp_path, little_memory, is_external):
    def inflate(model):
        if is_external:
            return with_initializers(model, sparse_tensors(tmp_path, 3, GIB))
        return with_initializers(model, [ir.Tensor(np.broadcast_to(0.0, GIB), name="big")])

    with pytest.raises(PassError, match="limit of 2 GiB") as raised:
        PassManager().run(adopt(inflate, ir=ir.Model), parse(MODEL))
    assert type(raised.value.cause) is LimitError
