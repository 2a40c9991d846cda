"""Explicit vectors for compiled code, in portable LLVM that each CPU splits over its own registers.

Offsets count elements from an array's first one, whatever its shape, and are not checked.
In arithmetic, a scalar stands for a vector of copies.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from widemargin.runtime.cpu import LINE_BYTES, STRIP_BYTES

INT32 = ir.IntType(32)

# Callers omit an intrinsic's first parameter, which Numba's annotations do not say.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def constant(vector_type: Any, value: float) -> Any:
    return ir.Constant(vector_type, [value] * vector_type.count)


def shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    order = list(lanes)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(order)), order))


def call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    suffix = f"v{kind.count}f{32 if kind.element == ir.FloatType() else 64}"
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}"), vectors)


def larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _address(context: Any, builder: Any, signature: Any, args: Any, first: int = 0) -> Any:
    """The address named by the array and offset that start at argument `first`."""
    if signature.args[first].layout != "C":
        raise TypeError("Offsets ignore strides, so the array must be contiguous.")
    data = context.make_array(signature.args[first])(context, builder, args[first]).data
    return builder.gep(data, [context.cast(builder, args[first + 1], signature.args[first + 1], types.intp)])


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    one = builder.insert_element(empty, context.cast(builder, value, given, vector.dtype), INT32(0))
    return shuffle(builder, one, empty, [0] * vector.lanes)


def lanewise(emit: Callable[..., Any], *given: Any) -> Any:
    """The signature and code of an intrinsic that applies `emit(builder, *vectors)`."""
    vector = next(kind for kind in given if isinstance(kind, Vector))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, value, kind, vector) for value, kind in pairs))

    return vector(*given), generate


def _loader(size: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        vector = Vector(array.dtype, 8 * size // array.dtype.bitwidth)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            address = _address(context, builder, signature, args)
            return builder.load(builder.bitcast(address, context.get_value_type(vector).as_pointer()), align=1)

        return vector(array, offset), generate

    return load


load_line, load_strip = _loader(LINE_BYTES), _loader(STRIP_BYTES)


@intrinsic
def peek(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index."""
    return array.dtype(array, offset), lambda c, builder, s, args: builder.load(_address(c, builder, s, args))


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading an element's cache line. The offset may be out of range."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, INT32(0), INT32(3), INT32(1)])  # for reading, into every level, as data

    return types.void(array, offset), generate


def _converted(context: Any, builder: Any, value: Any, vector: Vector, dtype: Any) -> Any:
    convert = builder.sitofp if isinstance(vector.dtype, types.Integer) else builder.fpext
    return value if vector.dtype == dtype else convert(value, context.get_value_type(Vector(dtype, vector.lanes)))


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector or a scalar, converted to the array's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if isinstance(value, Vector):
            item = _converted(context, builder, args[2], value, array.dtype)
        else:
            item = context.cast(builder, args[2], value, array.dtype)
        builder.store(item, builder.bitcast(_address(context, builder, signature, args), item.type.as_pointer()), 1)

    return types.void(array, offset, value), generate


@intrinsic
def add_into(_: Any, array: Any, offset: Any, vector: Any, factor: Any) -> Any:
    """array[offset:] += vector * factor, in the array's precision."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        wide = _converted(context, builder, args[2], vector, array.dtype)
        scale = _as_vector(context, builder, args[3], factor, Vector(array.dtype, vector.lanes))
        address = builder.bitcast(_address(context, builder, signature, args), wide.type.as_pointer())
        builder.store(call(builder, "fmuladd", wide, scale, builder.load(address, align=1)), address, 1)

    return types.void(array, offset, vector, factor), generate


@intrinsic
def full_like(_: Any, vector: Any, value: Any) -> Any:
    return lanewise(lambda builder, _, copies: copies, vector, value)


@intrinsic
def lane_numbers(_: Any, vector: Any) -> Any:
    return lanewise(lambda builder, v: ir.Constant(v.type, [float(i) for i in range(v.type.count)]), vector)


def _multiply_add(builder: Any, first: Any, second: Any, total: Any) -> Any:
    if total.type.element != INT32:
        return call(builder, "fmuladd", first, second, total)
    count = 2 * total.type.count
    halves, whole = ir.VectorType(ir.IntType(16), count), ir.VectorType(INT32, count)
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), whole) for v in (first, second)))
    even, odd = (shuffle(builder, products, products, range(start, count, 2)) for start in (0, 1))
    return builder.add(total, builder.add(even, odd))


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, total: Any) -> Any:
    """total + first * second. An int32 lane holds two int16 factors, and gains both products."""
    return lanewise(_multiply_add, first, second, total)


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    """The larger of each pair, and `second` where `first` is NaN."""
    return lanewise(larger, first, second)


@intrinsic
def magnitude(_: Any, vector: Any) -> Any:
    return lanewise(lambda builder, v: call(builder, "fabs", v), vector)


@intrinsic
def where_greater(_: Any, first: Any, second: Any, then: Any, otherwise: Any) -> Any:
    return lanewise(lambda b, x, y, p, q: b.select(b.fcmp_ordered(">", x, y), p, q), first, second, then, otherwise)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        while (half := value.type.count // 2) > 0:
            value = larger(builder, *(shuffle(builder, value, value, range(i, i + half)) for i in (0, half)))
        return builder.extract_element(value, INT32(0))

    return vector.dtype(vector), generate


@intrinsic
def transpose_square(_: Any, source: Any, start: Any, stride: Any, target: Any, place: Any, step: Any) -> Any:
    """Copy a square one line wide, turning its rows (`stride` apart) into columns of rows `step` apart."""
    side = 8 * LINE_BYTES // source.dtype.bitwidth
    zips = [[i // 2 + half + i % 2 * side for i in range(side)] for half in (0, side // 2)]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = context.get_value_type(Vector(source.dtype, side)).as_pointer()

        def lines(first: int) -> list[Any]:
            base, gap = _address(context, builder, signature, args, first), args[first + 2]
            return [builder.bitcast(builder.gep(base, [builder.mul(gap, gap.type(i))]), pointer) for i in range(side)]

        rows = [builder.load(address, align=1) for address in lines(0)]
        for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles make a transpose
            rows = [shuffle(builder, rows[i], rows[i + side // 2], z) for i in range(side // 2) for z in zips]
        for row, address in zip(rows, lines(3), strict=True):
            builder.store(row, address, 1)

    return types.void(source, start, types.intp, target, place, types.intp), generate


@intrinsic
def take_ticket(_: Any, counter: Any, offset: Any) -> Any:
    """Add one to a counter that threads share, and return its former value."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = context.get_constant(counter.dtype, 1)
        return builder.atomic_rmw("add", _address(context, builder, signature, args), one, "monotonic")

    return counter.dtype(counter, offset), generate


def _define(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    """Give vectors an arithmetic operator."""

    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda first, second: next((kind for kind in (first, second) if isinstance(kind, Vector)), None)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, code = lanewise(lambda _, x, y: getattr(builder, instruction)(x, y), *signature.args)
        return code(context, builder, signature, args)

    for operands in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(symbol, *operands)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
