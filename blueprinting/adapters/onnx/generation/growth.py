"""Choosing the next operators. Rewrites match on neighbours, so these must meet often."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.style import DTYPES, FLOAT
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.generation.recipes import FAMILIES, RECIPES, Recipe
from blueprinting.adapters.onnx.generation.variation import add_twin

# Runs of operators as they stand in real networks. Each word is a step with its choices;
# * is any operator, + is the one before once more, and = is a twin of the node before.
CHAINS = (
    "Conv|Conv|ConvTranspose|Gemm BatchNormalization Relu|Clip|Add",
    "Pad Conv|Conv|Conv|ConvInteger|MaxPool|AveragePool",
    "Mul Add Conv Mul Add",
    "Transpose MatMul|MatMul|Gemm Add|Add|Mul|Div",
    "Relu|Clip Relu|Clip Relu|Clip",
    "Min|Max|Min|Max|Relu|Clip Min|Max Min|Max|Relu|Clip",
    "Add|Sub|Mul|Div Add|Sub|Mul|Div|Pow Log|Sqrt|Reciprocal|Neg|Abs|Exp",
    "Add|Sub|Mul|Div =",
    "Log|Sqrt|Reciprocal|Neg|Abs|Exp|Not Log|Sqrt|Reciprocal|Neg|Abs|Exp|Where",
    "Squeeze|Unsqueeze|Flatten|Expand|Reshape|Transpose + Reshape|Squeeze|Unsqueeze|Transpose",
    "Squeeze|Unsqueeze|Flatten|Expand Reshape|Add|Mul",
    "ConstantOfShape|Identity|Shape Cast|Cast|CastLike Cast",
    "Slice|Slice|Split|Concat|Pad|Gather Slice|Concat|Gather",
    "LayerNormalization|LayerNormalization|MaxPool|Dropout|Split|TopK = *",
    "Constant = *",
    "Constant Constant =",
    "Identity|Dropout Identity If|Loop|function Identity",
    "* +",
    "* =",
)
_BY_OPERATOR = {r.op: [other for other in RECIPES if other.op == r.op] for r in RECIPES}


class Grower:
    """Adds nodes from a few favourite recipes or chains."""

    def __init__(self, favourites: Sequence[Recipe], chains: Sequence[str] = ()) -> None:
        self.favourites, self.chains = favourites, chains

    @staticmethod
    def drawn(random: Random) -> Grower:
        families = random.sample(sorted(FAMILIES), random.choice((1, 1, 1, 2, 3)))
        if random.random() < 0.15:
            families.append("control")
        count = random.choice((2, 3, 4, 8))
        recipes = [r for family in families for r in random.choices(FAMILIES[family], k=count)]
        return Grower(recipes, random.sample(CHAINS, random.choice((0, 0, 1, 2, 3))))

    def __call__(self, s: Scope, last: Value | None) -> Value:
        """Go on from `last`, or from another value if that does not fit."""
        if s.chance(s.style.twins):
            with s.attempt():
                return add_twin(s)
        for _ in range(3):
            if self.chains and s.chance(0.85 if s.is_main else 0.3):
                steps = _steps(s, s.pick(self.chains))
            else:
                steps = [s.pick(self.favourites if s.chance(0.9) else RECIPES)]
            rank = max((step.rank for step in steps if step and step.rank), default=None)
            # A chain mostly starts afresh, so that what it does is not lost in what follows.
            for tries in range(2 * (len(steps) > 1 and s.is_main and s.chance(0.6)), 4):
                with s.attempt():
                    x = last if last and not tries and s.chance(0.8) else _start(s, rank, tries)
                    for step in steps:
                        require(x.is_numeric)
                        x = step.build(s, step.op, x) if step else add_twin(s, among=1)
                    return x
        return last or s.input(FLOAT, (2,))


def _steps(s: Scope, chain: str) -> list[Recipe | None]:
    """A stretch of the chain, with None for a twin."""
    words = chain.split()
    length = s.random.randint(2, len(words))
    start = s.pick([n for n in range(len(words) - length + 1) if words[n] not in "+="])
    steps: list[Recipe | None] = []
    for word in words[start : start + length]:
        if word in "+=":
            steps.append(steps[-1] if word == "+" else None)
        else:
            choices = RECIPES if word == "*" else _BY_OPERATOR[s.pick(word.split("|"))]
            steps.append(s.pick(choices))
    return steps


def _start(s: Scope, rank: int | None, tries: int) -> Value:
    variables = [value for value in s.tensors() if value.data is None]
    if variables and tries < 2 and s.chance(0.8):
        return s.pick(variables[-3:] if s.chance(0.5) else variables)
    dtype = FLOAT if tries == 3 else s.style.dtype if s.chance(0.85) else s.pick(DTYPES)
    shape = s.style.shape(rank if s.chance(0.8) else None)
    if s.chance(s.style.constant_sources):
        return s.weights(dtype, [size if isinstance(size, int) else 2 for size in shape])
    return s.input(dtype, shape)
