"""Float32 values side by side in registers, for kernels whose loops do not auto-vectorise.

LLVM lowers these to whatever the processor has: AVX-512, AVX, SSE or NEON.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from swarmseg.core.jit import has_avx512

WIDTH, WIDE = 8, 16


class Lanes(types.Type):
    def __init__(self, width: int) -> None:
        self.vector = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"swarmseg.Lanes({width})")


_instruction: Any = intrinsic  # Its stubs would have callers pass the typing context too.


@register_model(Lanes)
class _LanesDataModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Lanes) and left == right else None

    @lower_builtin(operation, Lanes, Lanes)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _indices(lanes: list[int]) -> Any:
    return ir.VectorType(ir.IntType(32), len(lanes))(lanes)


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: Lanes) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), lanes.vector.as_pointer())


def _makers(lanes: Lanes) -> tuple[Any, Any]:
    @_instruction
    def load(typing: Any, array: Any, index: Any) -> Any:
        """Lanes from a flat position in a contiguous float32 array. Bounds are not checked."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, lanes), align=4)

        return lanes(array, types.intp), emit

    @_instruction
    def spread(typing: Any, value: Any) -> Any:
        """One number in every lane."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = builder.insert_element(lanes.vector(ir.Undefined), values[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _indices([0] * lanes.vector.count))

        return lanes(types.float32), emit

    return load, spread


load, spread = _makers(Lanes(WIDTH))
load_wide, spread_wide = _makers(Lanes(WIDE))


@_instruction
def store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    """The inverse of `load`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values, lanes), align=4)

    return types.void(array, types.intp, lanes), emit


@_instruction
def where_within(typing: Any, distance: Any, limit: Any, lanes: Any) -> Any:
    """`lanes` where `distance <= limit`, and 0 elsewhere, NaN distances included."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        within = builder.fcmp_ordered("<=", values[0], values[1])
        return builder.select(within, values[2], lanes.vector(None))

    return lanes(lanes, lanes, lanes), emit


@_instruction
def smaller(typing: Any, one: Any, other: Any) -> Any:
    """The minimum in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return one(one, one), emit


@_instruction
def larger(typing: Any, one: Any, other: Any) -> Any:
    """The maximum in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values), *values)

    return one(one, one), emit


@_instruction
def root(typing: Any, lanes: Any) -> Any:
    """The square root in each lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(lanes.vector, [lanes.vector])
        sqrt = get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{lanes.vector.count}f32")
        return builder.call(sqrt, values)

    return lanes(lanes), emit


@_instruction
def total(typing: Any, lanes: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums, width = values[0], lanes.vector.count
        for halvings in range(1, width.bit_length()):
            partners = _indices([lane ^ (width >> halvings) for lane in range(width)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums, partners))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float32(lanes), emit


@_instruction
def wide_registers(typing: Any) -> Any:
    """Whether one register holds WIDE lanes. It is a constant, so a test of it costs nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return ir.IntType(1)(has_avx512(context))

    return types.boolean(), emit
