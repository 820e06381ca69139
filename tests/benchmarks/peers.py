"""The workload and its three passes in xDSL, onnx_ir and torch.fx."""

import copy
import hashlib
import io
from abc import ABC, abstractmethod
from collections import Counter
from importlib.util import find_spec
from typing import Any, ClassVar

from tests.benchmarks.workload import N_INPUTS, Workload


class Peer(ABC):
    """One IR library. Passes return the IR to go on with, mutated or new."""

    @abstractmethod
    def build(self, work: Workload) -> Any: ...
    @abstractmethod
    def verify(self, ir: Any) -> None: ...
    @abstractmethod
    def clone(self, ir: Any) -> Any: ...
    @abstractmethod
    def dce(self, ir: Any) -> Any: ...
    @abstractmethod
    def cse(self, ir: Any) -> Any: ...
    @abstractmethod
    def lower(self, ir: Any) -> Any: ...
    @abstractmethod
    def serialize(self, ir: Any) -> bytes: ...
    @abstractmethod
    def parse(self, data: bytes) -> Any: ...
    @abstractmethod
    def opcodes(self, ir: Any) -> Counter[str]: ...

    def digest(self, ir: Any) -> str:
        return hashlib.sha256(self.serialize(ir)).hexdigest()

    def pipeline(self, ir: Any, *, clone: bool, verify: bool) -> Any:
        for step in (self.cse, self.dce, self.lower):
            backup = self.clone(ir) if clone else None
            ir = step(ir)
            if verify:
                self.verify(ir)
            del backup
        return ir


class Xdsl(Peer):
    """``arith`` on i32 in one ``func.func``, lowered to ``llvm`` by a rewrite pattern."""

    def __init__(self) -> None:
        from xdsl.context import Context
        from xdsl.dialects import arith, builtin, func, llvm

        self.ctx = Context()
        for dialect in (builtin.Builtin, func.Func, arith.Arith, llvm.LLVM):
            self.ctx.load_dialect(dialect)

    def build(self, work: Workload) -> Any:
        from xdsl.dialects import arith, builtin, func
        from xdsl.ir import Block, Region

        kinds = {"add": arith.AddiOp, "mul": arith.MuliOp}
        block = Block(arg_types=[builtin.i32] * N_INPUTS)
        values: list[Any] = list(block.args)
        for opcode, lhs, rhs in work.ops:
            op = kinds[opcode](values[lhs], values[rhs])
            block.add_op(op)
            values.append(op.results[0])
        block.add_op(func.ReturnOp(*(values[v] for v in work.outputs)))
        signature = ([builtin.i32] * N_INPUTS, [builtin.i32] * len(work.outputs))
        return builtin.ModuleOp([func.FuncOp("main", signature, Region(block))])

    def verify(self, ir: Any) -> None:
        ir.verify()

    def clone(self, ir: Any) -> Any:
        return ir.clone()

    def dce(self, ir: Any) -> Any:
        from xdsl.transforms.dead_code_elimination import DeadCodeElimination

        DeadCodeElimination().apply(self.ctx, ir)
        return ir

    def cse(self, ir: Any) -> Any:
        from xdsl.transforms import common_subexpression_elimination as module

        module.CommonSubexpressionElimination().apply(self.ctx, ir)
        return ir

    def lower(self, ir: Any) -> Any:
        from xdsl.dialects import arith, llvm
        from xdsl.pattern_rewriter import PatternRewriteWalker, RewritePattern

        table = {arith.AddiOp: llvm.AddOp, arith.MuliOp: llvm.MulOp}

        class Lower(RewritePattern):
            def match_and_rewrite(self, op: Any, rewriter: Any) -> None:
                if (target := table.get(type(op))) is not None:
                    rewriter.replace(op, target(op.lhs, op.rhs))

        PatternRewriteWalker(Lower(), apply_recursively=False).rewrite_module(ir)
        return ir

    def serialize(self, ir: Any) -> bytes:
        from xdsl.printer import Printer

        stream = io.StringIO()
        Printer(stream=stream).print_op(ir)
        return stream.getvalue().encode()

    def parse(self, data: bytes) -> Any:
        from xdsl.parser import Parser

        return Parser(self.ctx, data.decode()).parse_module()

    def opcodes(self, ir: Any) -> Counter[str]:
        return Counter(op.name for op in ir.walk() if op.results)


class OnnxIr(Peer):
    """Add/Mul on int32[4], lowered to BitwiseXor/BitwiseAnd (ops the checker knows)."""

    LOWERED: ClassVar = {"Add": "BitwiseXor", "Mul": "BitwiseAnd"}

    def __init__(self) -> None:
        import onnx_ir
        from onnx_ir.passes import common

        self.lib: Any = onnx_ir
        self.passes: Any = common

    def build(self, work: Workload) -> Any:
        lib = self.lib
        dtype, shape = lib.TensorType(lib.DataType.INT32), lib.Shape([4], frozen=True)
        kinds = {"add": "Add", "mul": "Mul"}
        values = [lib.Value(name=f"v{i}", type=dtype, shape=shape) for i in range(N_INPUTS)]
        nodes = []
        for opcode, lhs, rhs in work.ops:
            result = lib.Value(name=f"v{len(values)}", type=dtype, shape=shape)
            nodes.append(lib.Node("", kinds[opcode], (values[lhs], values[rhs]), outputs=[result]))
            values.append(result)
        outputs = [values[v] for v in work.outputs]
        graph = lib.Graph(
            values[:N_INPUTS], outputs, nodes=nodes, opset_imports={"": 20}, name="main"
        )
        return lib.Model(graph, ir_version=10)

    def verify(self, ir: Any) -> None:
        self.passes.CheckerPass()(ir)

    def clone(self, ir: Any) -> Any:
        return ir.clone()

    def dce(self, ir: Any) -> Any:
        return self.passes.RemoveUnusedNodesPass()(ir).model

    def cse(self, ir: Any) -> Any:
        return self.passes.CommonSubexpressionEliminationPass()(ir).model

    def lower(self, ir: Any) -> Any:
        graph, replace = ir.graph, self.lib.convenience.replace_nodes_and_values
        for node in list(graph):
            new = self.lib.Node("", self.LOWERED[node.op_type], node.inputs)
            replace(graph, node, [node], [new], node.outputs, new.outputs)
        return ir

    def serialize(self, ir: Any) -> bytes:
        return bytes(self.lib.to_proto(ir).SerializeToString(deterministic=True))

    def parse(self, data: bytes) -> Any:
        import onnx

        return self.lib.from_proto(onnx.load_model_from_string(data))

    def opcodes(self, ir: Any) -> Counter[str]:
        return Counter(node.op_type for node in ir.graph)


class Fx(Peer):
    """A bare ``fx.Graph`` of aten ops, lowered to prims ops by graph surgery.

    Only the stock CSE pass pays for a GraphModule (code generation and ``exec``).
    fx has no parser: like its own unpickling, we run the source and trace it again.
    """

    def __init__(self) -> None:
        import torch
        import torch.fx

        self.torch: Any = torch
        aten, prims = torch.ops.aten, torch.ops.prims
        self.kinds = {"add": aten.add.Tensor, "mul": aten.mul.Tensor}
        self.lowered = {aten.add.Tensor: prims.add.default, aten.mul.Tensor: prims.mul.default}

    def build(self, work: Workload) -> Any:
        graph = self.torch.fx.Graph()
        values = [graph.placeholder(f"v{i}") for i in range(N_INPUTS)]
        for opcode, lhs, rhs in work.ops:
            values.append(graph.call_function(self.kinds[opcode], (values[lhs], values[rhs])))
        graph.output(tuple(values[v] for v in work.outputs))
        return graph

    def verify(self, ir: Any) -> None:
        ir.lint()

    def clone(self, ir: Any) -> Any:
        return copy.deepcopy(ir)

    def dce(self, ir: Any) -> Any:
        ir.eliminate_dead_code()
        return ir

    def cse(self, ir: Any) -> Any:
        from torch.fx.passes.dialect.common.cse_pass import CSEPass

        holder = self.torch.nn.Module()  # spares the input a GraphModule of its own
        holder.graph = ir
        return CSEPass().call(holder).graph_module.graph

    def lower(self, ir: Any) -> Any:
        for node in list(ir.nodes):
            if node.op == "call_function":
                with ir.inserting_before(node):
                    new = ir.call_function(self.lowered[node.target], node.args)
                node.replace_all_uses_with(new)
                ir.erase_node(node)
        return ir

    def serialize(self, ir: Any) -> bytes:
        return str(ir.python_code("self").src).encode()

    def parse(self, data: bytes) -> Any:
        scope: dict[str, Any] = {"torch": self.torch}
        exec(data.decode(), scope)  # source that serialize() just produced
        module = type("Parsed", (self.torch.nn.Module,), {"forward": scope["forward"]})
        return self.torch.fx.Tracer().trace(module())

    def opcodes(self, ir: Any) -> Counter[str]:
        return Counter(str(n.target) for n in ir.nodes if n.op == "call_function")


PEERS = {"xdsl": Xdsl, "onnx_ir": OnnxIr, "torch.fx": Fx}


def installed_peers():
    packages = {name: name.partition(".")[0] for name in PEERS}
    return {name: peer() for name, peer in PEERS.items() if find_spec(packages[name])}
