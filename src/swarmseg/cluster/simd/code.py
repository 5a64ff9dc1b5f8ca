"""Routines that kernels call, written as Python that runs once, when the kernel is compiled.

Arithmetic on a `Value` writes an LLVM instruction, `for i in code.range(n)` writes a loop, and
`with code.when(c)` a branch. A plain `for` or `if` is decided while compiling.
Nothing checks bounds.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partialmethod, wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from swarmseg.core.jit import has_avx512

INT32, INT64, FLOAT64 = ir.IntType(32), ir.IntType(64), ir.DoubleType()
LINE = 64  # bytes in a cache line
_FUSED = ("contract",)  # Numba would let an operation with no flags of its own be reordered.
_instruction: Any = intrinsic  # Its stubs would have callers pass the typing context too.


def _element(kind: Any) -> Any:
    return kind.element if isinstance(kind, ir.VectorType) else kind


def _bits(kind: Any) -> int:
    return getattr(_element(kind), "width", 64 if _element(kind) == FLOAT64 else 32)


class Value:
    """A number, or a vector of them. A number that meets a vector stands in every lane."""

    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw, self.type = builder, raw, raw.type
        self.bits, self.whole = _bits(raw.type), isinstance(_element(raw.type), ir.IntType)

    def _new(self, raw: Any) -> "Value":
        return Value(self.builder, raw)

    def like(self, other: Any) -> "Value":
        """`other`, in this type."""
        if not isinstance(other, Value):
            other = self._new(_element(self.type)(other))
        other = other.to(_element(self.type))
        return other if other.type == self.type else other.spread(self.type.count)

    def spread(self, lanes: int) -> "Value":
        empty = ir.VectorType(self.type, lanes)(ir.Undefined)
        first = self.builder.insert_element(empty, self.raw, INT32(0))
        return self._new(
            self.builder.shuffle_vector(first, empty, ir.VectorType(INT32, lanes)(None))
        )

    def to(self, element: Any, *, bitwise: bool = False) -> "Value":
        """Converted to another type of number, or with the same bits."""
        vector = isinstance(self.type, ir.VectorType)
        kind, wider = (
            ir.VectorType(element, self.type.count) if vector else element,
            _bits(element) > self.bits,
        )
        if kind == self.type or bitwise:
            name = "bitcast"
        elif isinstance(element, ir.IntType):
            name = "fptosi" if not self.whole else "sext" if wider else "trunc"
        else:
            name = "sitofp" if self.whole else "fpext" if wider else "fptrunc"
        return self._new(getattr(self.builder, name)(self.raw, kind))

    def _arithmetic(self, name: str, other: Any) -> "Value":
        left, right = self.raw, self.like(other).raw
        if self.whole:
            return self._new(getattr(self.builder, name)(left, right))
        return self._new(getattr(self.builder, f"f{name}")(left, right, flags=_FUSED))

    def _comparison(self, sign: str, other: Any) -> "Value":
        compare = self.builder.icmp_signed if self.whole else self.builder.fcmp_ordered
        return self._new(compare(sign, self.raw, self.like(other).raw))

    __add__ = partialmethod(_arithmetic, "add")
    __sub__ = partialmethod(_arithmetic, "sub")
    __mul__ = partialmethod(_arithmetic, "mul")
    __truediv__ = partialmethod(_arithmetic, "div")
    __mod__ = partialmethod(_arithmetic, "srem")
    __and__ = partialmethod(_arithmetic, "and_")
    __or__ = partialmethod(_arithmetic, "or_")
    __xor__ = partialmethod(_arithmetic, "xor")
    __lshift__ = partialmethod(_arithmetic, "shl")
    __rshift__ = partialmethod(_arithmetic, "ashr")
    __lt__ = partialmethod(_comparison, "<")
    __gt__ = partialmethod(_comparison, ">")
    equals = partialmethod(_comparison, "==")
    differs = partialmethod(_comparison, "!=")

    def where(self, condition: "Value", otherwise: Any) -> "Value":
        return self._new(self.builder.select(condition.raw, self.raw, self.like(otherwise).raw))

    def minimum(self, other: Any) -> "Value":
        return self.where(self < other, other)

    def maximum(self, other: Any) -> "Value":
        return self.where(self > other, other)

    def as_bits(self) -> "Value":
        """A vector of conditions as one number, with a bit for each lane."""
        return self._new(self.builder.bitcast(self.raw, ir.IntType(self.type.count)))

    def any(self) -> "Value":
        """Whether a vector of conditions is true in some lane."""
        return self.as_bits().differs(0)

    def sum(self) -> "Value":
        """Of the lanes, added pairwise."""
        return self.folded(operator.add)

    def folded(self, join: Callable[["Value", "Value"], "Value"]) -> "Value":
        """The lanes, joined pairwise into one number."""
        total = self
        while (half := total.type.count // 2) > 0:
            halves = (ir.VectorType(INT32, half)([*range(at, at + half)]) for at in (0, half))
            low, high = (self.builder.shuffle_vector(total.raw, total.raw, at) for at in halves)
            total = join(self._new(low), self._new(high))
        return self._new(self.builder.extract_element(total.raw, INT32(0)))


class Memory:
    """A contiguous array, indexed by flat place. `memory + n` starts n places on."""

    def __init__(self, code: "Code", pointer: Any, element: Any, shape: Any = ()) -> None:
        self.code, self.element, self.shape = code, element, shape
        self.pointer = code.builder.bitcast(pointer, element.as_pointer())

    def __add__(self, places: Any) -> "Memory":
        pointer = self.code.builder.gep(self.pointer, [self.code.index(places).raw])
        return Memory(self.code, pointer, self.element)

    def __getitem__(self, place: Any) -> Value:
        return self.code.value(self.code.builder.load((self + place).pointer, align=4))

    def __setitem__(self, place: Any, value: Value) -> None:
        self.code.builder.store(value.to(_element(self.element)).raw, (self + place).pointer, 4)

    def vector(self, place: Any, lanes: int | None = None) -> "Memory":
        """The lanes from `place` on, as a variable."""
        kind = ir.VectorType(self.element, lanes or self.code.lanes)
        return Memory(self.code, (self + place).pointer, kind)

    @property
    def value(self) -> Value:
        return self[0]

    @value.setter
    def value(self, value: Value) -> None:
        self[0] = value

    def copy_from(self, source: "Memory", count: Value) -> None:
        size = _bits(self.element) // 8
        cgutils.raw_memcpy(self.code.builder, self.pointer, source.pointer, count.raw, size)


class Code:
    """The body of a routine."""

    def __init__(self, context: Any, builder: Any, real: Any) -> None:
        self.context, self.builder = context, builder
        self._buffers: list[Any] = []
        self.real = context.get_value_type(real)
        # Two registers, if the processor has AVX2 or AVX-512.
        self.lanes = (2 * LINE if has_avx512(context) else LINE) * 8 // real.bitwidth

    def value(self, raw: Any) -> Value:
        return Value(self.builder, raw)

    def index(self, number: Any) -> Value:
        return self.value(INT64(0)).like(number)

    def vector(self, number: Any, element: Any = None) -> Value:
        return self.value((element or self.real)(0)).like(number).spread(self.lanes)

    def joined(self, numbers: list[Value]) -> Value:
        vector = ir.VectorType(numbers[0].type, len(numbers))(ir.Undefined)
        for lane, number in enumerate(numbers):
            vector = self.builder.insert_element(vector, number.raw, INT32(lane))
        return self.value(vector)

    def variable(self, first: Value) -> Memory:
        variable = Memory(self, cgutils.alloca_once(self.builder, first.type), first.type)
        variable.value = first
        return variable

    def buffer(self, count: Any, element: Any = None) -> Memory:
        """Aligned room for `count` numbers, until the routine ends."""
        element = element or self.real
        room = self.index(count) * (_bits(element) // 8) + LINE
        self._buffers.append(start := self.context.nrt.allocate(self.builder, room.raw))
        skipped = (self.index(0) - self.value(self.builder.ptrtoint(start, INT64))) & (LINE - 1)
        return Memory(self, self.builder.gep(start, [skipped.raw]), element)

    def range(self, start: Any, stop: Any, step: int = 1) -> Iterator[Value]:
        bounds = (self.index(bound).raw for bound in (start, stop, step))
        with cgutils.for_range_slice(self.builder, *bounds) as (index, _):
            yield self.value(index)

    def sweep(self, start: Any, stop: Any, lanes: int | None = None) -> Iterator[tuple[Value, int]]:
        """Each place with its count of lanes: whole vectors, and then what is left one by one."""
        lanes, start = lanes or self.lanes, self.index(start)
        middle = start + ((self.index(stop) - start).maximum(0) & -lanes)
        for first, last, step in ((start, middle, lanes), (middle, stop, 1)):
            for at in self.range(first, last, step):
                yield at, step

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        with self.builder.if_then(condition.raw):
            yield

    def true_lanes(self, conditions: Value) -> Iterator[Value]:
        """A loop over the lanes in which a vector of conditions is true."""
        return self.set_bits(conditions.as_bits())

    def set_bits(self, number: Value) -> Iterator[Value]:
        """A loop over the places of the bits that are set, from the lowest."""
        b = self.builder
        left = self.variable(self.value(b.zext(number.raw, INT64)))
        for _ in self.range(0, self.value(b.ctpop(left.value.raw))):
            yield self.value(b.cttz(left.value.raw, cgutils.true_bit))
            left.value &= left.value - 1

    def argument(self, kind: Any, raw: Any) -> Any:
        if not isinstance(kind, types.Array):
            return None if kind == types.none else self.value(raw)
        array = self.context.make_array(kind)(self.context, self.builder, raw)
        shape = [self.value(side) for side in cgutils.unpack_tuple(self.builder, array.shape)]
        return Memory(self, array.data, self.context.get_value_type(kind.dtype), shape)

    def finish(self) -> None:
        for start in self._buffers:
            self.context.nrt.free(self.builder, start)


def routine(result: Any = types.void) -> Callable[[Callable[..., Any]], Any]:
    """Let kernels call `write(code, *arguments)`. The first argument's floats are `code.real`.

    `result` is a Numba type, or None for the first argument's.
    """

    def decorate(write: Callable[..., Any]) -> Any:
        def emit(context: Any, builder: Any, signature: Any, raws: Any) -> Any:
            code = Code(context, builder, getattr(signature.args[0], "dtype", signature.args[0]))
            found = write(code, *map(code.argument, signature.args, raws))
            code.finish()
            if isinstance(found, tuple):
                return context.make_tuple(builder, result, [value.raw for value in found])
            return found and found.raw

        @wraps(write)
        def typed(context: Any, *kinds: Any) -> Any:
            if any(getattr(kind, "layout", "C") != "C" for kind in kinds):
                return None
            return (result or kinds[0])(*map(types.unliteral, kinds)), emit

        return _instruction(typed)

    return decorate


@_instruction
def compile_small(typing: Any) -> Any:
    """Called in a kernel, keeps its loops from being unrolled, so that it compiles sooner."""
    return types.void(), lambda _, builder, *__: builder.function.attributes.add("optsize")
