"""Portable 16-lane SIMD vectors.

A `Lanes` value behaves like a small numpy array: operators work lane by lane, and a scalar operand
is broadcast. It is an LLVM vector, which compiles to AVX-512, AVX2, SSE or NEON. No operation is
reordered or fused, so results are bit-identical on every processor.

To read the other kernels, the docstrings of the intrinsics below are sufficient.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext as Context
from numba.core.datamodel import DataModelManager
from numba.core.types import Integer, Type
from numba.core.typing import Context as Typer
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH, HALF_WIDTH = 16, 8

type Values = Sequence[Value]
type Operation = Callable[..., object]  # a function of `operator`, `min` or `max`
# An intrinsic takes its arguments' types, and returns its signature and a function that emits it.
type Definition = tuple[Signature, Callable[[Context, IRBuilder, Signature, Values], Value]]


class Lanes(Type):
    def __init__(self, dtype: Type, width: int = WIDTH) -> None:
        self.dtype, self.width = dtype, width
        self.bitwidth = width * getattr(dtype, "bitwidth", 1)
        super().__init__(f"Lanes({dtype}, {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.width))


def _shuffle(builder: IRBuilder, first: Value, second: Value, indices: list[int]) -> Value:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(indices)), indices)
    return builder.shuffle_vector(first, second, mask)


def _broadcast(
    context: Context, builder: IRBuilder, value: Value, value_type: Type, lanes: Lanes
) -> Value:
    if isinstance(value_type, Lanes):
        return value
    undefined = context.get_value_type(lanes)(None)
    element = context.cast(builder, value, value_type, lanes.dtype)
    vector = builder.insert_element(undefined, element, ir.IntType(32)(0))
    return _shuffle(builder, vector, undefined, [0] * lanes.width)


def _find_lanes_type(*operands: Type) -> Type:
    """Return the first vector type. None tells numba that the overload does not apply."""
    return next((operand for operand in operands if isinstance(operand, Lanes)), None)


# The LLVM instruction for integers, and for floats.
_ARITHMETIC: dict[Operation, tuple[str | None, str | None]] = {
    operator.add: ("add", "fadd"),
    operator.sub: ("sub", "fsub"),
    operator.mul: ("mul", "fmul"),
    operator.truediv: (None, "fdiv"),
    operator.and_: ("and_", None),
    operator.or_: ("or_", None),
    operator.xor: ("xor", None),
    operator.rshift: ("ashr", None),
    operator.lshift: ("shl", None),
}
_COMPARISONS: dict[Operation, str] = {operator.lt: "<", operator.le: "<=", operator.eq: "=="}
_COMPARISONS |= {operator.gt: ">", operator.ge: ">="}
_MIN_MAX: dict[Operation, Operation] = {min: operator.lt, max: operator.gt}


def _emit_operation(
    builder: IRBuilder, operation: Operation, dtype: Type, a: Value, b: Value
) -> Value:
    is_float = isinstance(dtype, types.Float)
    if operation in _MIN_MAX:
        return builder.select(_emit_operation(builder, _MIN_MAX[operation], dtype, a, b), a, b)
    if operation in _COMPARISONS:
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        return compare(_COMPARISONS[operation], a, b)
    return getattr(builder, str(_ARITHMETIC[operation][is_float]))(a, b)


def _define_operator(operation: Operation, name: Operation) -> None:
    def infer_result_type(a, b):  # type: ignore[no-untyped-def]  # numba copies this signature
        lanes = _find_lanes_type(a, b)
        return Lanes(types.boolean, lanes.width) if lanes and operation in _COMPARISONS else lanes

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        lanes = _find_lanes_type(*signature.args)
        operands = zip(values, signature.args, strict=True)
        a, b = (_broadcast(context, builder, *operand, lanes) for operand in operands)
        return _emit_operation(builder, operation, lanes.dtype, a, b)

    type_callable(name)(lambda context: infer_result_type)
    for operands in (Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes):
        lower_builtin(name, *operands)(lower)


for _operation in *_ARITHMETIC, *_COMPARISONS, *_MIN_MAX:
    _define_operator(_operation, _operation)
_define_operator(operator.add, operator.iadd)


def _define_reduction(operation: Operation) -> Callable[[Lanes], Value]:
    def reduce(typer: Typer, lanes: Lanes) -> Definition:
        def lower(
            context: Context, builder: IRBuilder, signature: Signature, values: Values
        ) -> Value:
            vector = values[0]
            while (half := vector.type.count // 2) > 0:
                low = _shuffle(builder, vector, vector, list(range(half)))
                high = _shuffle(builder, vector, vector, list(range(half, 2 * half)))
                vector = _emit_operation(builder, operation, lanes.dtype, low, high)
            return builder.extract_element(vector, ir.IntType(32)(0))

        return lanes.dtype(lanes), lower

    return intrinsic(reduce)


# Horizontal reductions of the 16 lanes to a scalar.
reduce_add = _define_reduction(operator.add)
reduce_min = _define_reduction(min)
reduce_max = _define_reduction(max)


@intrinsic
def full(typer: Typer, value: Type, dtype: types.NumberClass) -> Definition:
    """Broadcast `value` to every lane."""
    lanes = Lanes(dtype.dtype)
    return lanes(value, dtype), lambda c, builder, _, v: _broadcast(c, builder, v[0], value, lanes)


@intrinsic
def iota(typer: Typer) -> Definition:
    """Return the lane indices 0, 1, ..., 15."""
    lanes = Lanes(types.int32)
    return lanes(), lambda context, *_: context.get_value_type(lanes)(list(range(WIDTH)))


@intrinsic
def where(typer: Typer, condition: Type, if_true: Type, if_false: Type) -> Definition:
    """Select `if_true` in the lanes where `condition` holds, and `if_false` elsewhere."""
    lanes = _find_lanes_type(if_true, if_false)

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        a = _broadcast(context, builder, values[1], if_true, lanes)
        b = _broadcast(context, builder, values[2], if_false, lanes)
        return builder.select(values[0], a, b)

    return lanes(condition, if_true, if_false), lower


@intrinsic
def convert(typer: Typer, lanes: Lanes, dtype: types.NumberClass) -> Definition:
    """Cast each lane to `dtype`. Floats become integers by truncation."""
    result = Lanes(dtype.dtype)
    narrows = result.dtype.bitwidth < lanes.dtype.bitwidth
    instruction = {
        (types.Integer, types.Integer): "trunc" if narrows else "sext",
        (types.Integer, types.Float): "sitofp",
        (types.Float, types.Integer): "fptosi",
        (types.Float, types.Float): "fptrunc" if narrows else "fpext",
    }[type(lanes.dtype), type(result.dtype)]

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        return getattr(builder, instruction)(values[0], context.get_value_type(result))

    return result(lanes, dtype), lower


@intrinsic
def view(typer: Typer, lanes: Lanes, dtype: types.NumberClass) -> Definition:
    """Reinterpret the bits of each lane as `dtype`."""
    result = Lanes(dtype.dtype)
    return result(lanes, dtype), lambda c, b, _, v: b.bitcast(v[0], c.get_value_type(result))


@intrinsic
def prefix_sum(typer: Typer, lanes: Lanes) -> Definition:
    """Return the inclusive prefix sum of integer lanes."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        vector = values[0]
        for step in 1, 2, 4, 8:
            indices = list(range(WIDTH - step, 2 * WIDTH - step))
            vector = builder.add(vector, _shuffle(builder, vector.type(None), vector, indices))
        return vector

    return lanes(lanes), lower


@intrinsic
def get_low_half(typer: Typer, lanes: Lanes) -> Definition:
    """Return the first 8 lanes. They support operators, `where` and `store`."""
    half, indices = Lanes(lanes.dtype, HALF_WIDTH), list(range(HALF_WIDTH))
    return half(lanes), lambda _, builder, __, v: _shuffle(builder, v[0], v[0], indices)


@intrinsic
def broadcast_last(typer: Typer, lanes: Lanes) -> Definition:
    """Broadcast the last lane to every lane."""
    indices = [WIDTH - 1] * WIDTH
    return lanes(lanes), lambda _, builder, __, v: _shuffle(builder, v[0], v[0], indices)


def _emit_address(
    context: Context, builder: IRBuilder, signature: Signature, values: Values, item_type: Type
) -> Value:
    """Emit a pointer to an `item_type` at `array[start]`, with bounds checks if enabled."""
    array, start = context.make_array(signature.args[0])(context, builder, values[0]), values[1]
    if context.enable_boundscheck:
        n_elements = item_type.bitwidth // signature.args[0].dtype.bitwidth
        for index in start, builder.add(start, start.type(n_elements - 1)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(
        builder.gep(array.data, [start]), context.get_value_type(item_type).as_pointer()
    )


def _define_load(array: types.Array, item_type: Type) -> Definition:
    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        pointer = _emit_address(context, builder, signature, values, item_type)
        return builder.load(pointer, align=1)

    return item_type(array, types.intp), lower


def _define_store(array: types.Array, item_type: Type) -> Definition:
    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        pointer = _emit_address(context, builder, signature, values, item_type)
        builder.store(values[2], pointer, align=1)

    return types.void(array, types.intp, item_type), lower


@intrinsic
def load(typer: Typer, array: types.Array, start: Integer) -> Definition:
    """Return `array[start : start + 16]`. Arrays are padded to keep this in bounds."""
    return _define_load(array, Lanes(array.dtype))


@intrinsic
def store(typer: Typer, array: types.Array, start: Integer, lanes: Lanes) -> Definition:
    """Set `array[start : start + 16]` to `lanes`."""
    return _define_store(array, lanes)


@intrinsic
def load_records(typer: Typer, records: types.Array, start: Integer) -> Definition:
    """Load 16 records of 16 bytes. Return their first and their last 8 bytes as int64 lanes."""
    result = types.UniTuple(Lanes(types.int64), 2)

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        pointer = _emit_address(context, builder, signature, values, Lanes(types.int64, 2 * WIDTH))
        words = builder.load(pointer, align=1)
        halves = [_shuffle(builder, words, words, list(range(i, 2 * WIDTH, 2))) for i in (0, 1)]
        return context.make_tuple(builder, result, halves)

    return result(records, types.intp), lower


@intrinsic
def copy_record(typer: Typer, source: types.Record, destination: types.Record) -> Definition:
    """Copy a record as one vector. An assignment would copy it byte by byte."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        cgutils.raw_memcpy(builder, values[1], values[0], cgutils.intp_t(source.size), 1)

    return types.void(source, destination), lower


@intrinsic
def load_words(typer: Typer, byte_array: types.Array, start: Integer) -> Definition:
    """Load the 64 bytes at `start` as 16 int32 lanes."""
    return _define_load(byte_array, Lanes(types.int32))


@intrinsic
def transpose_words(
    typer: Typer, array: types.Array, starts: types.Array, offset: Integer, words: types.Array
) -> Definition:
    """Load 16 words at each of the 16 `starts + offset`, and store their transpose in `words`."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        def emit_address(argument: int, start: Value, item_type: Type) -> Value:
            array_signature = types.void(signature.args[argument])
            return _emit_address(
                context, builder, array_signature, (values[argument], start), item_type
            )

        index_type, lanes = context.get_value_type(types.intp), Lanes(types.int32)
        row_starts = (
            builder.load(emit_address(1, index_type(i), types.intp)) for i in range(WIDTH)
        )
        vectors = [
            builder.load(emit_address(0, builder.add(row_start, values[2]), lanes), align=1)
            for row_start in row_starts
        ]
        for bit in 1, 2, 4, 8:  # swap this bit of a word's row with that of its column
            low = [j - bit + WIDTH if j & bit else j for j in range(WIDTH)]
            high = [j + bit for j in low]
            vectors = [
                _shuffle(builder, vectors[i & ~bit], vectors[i | bit], high if i & bit else low)
                for i in range(WIDTH)
            ]
        for i, vector in enumerate(vectors):
            builder.store(vector, emit_address(3, index_type(i * WIDTH), lanes), align=1)

    return types.void(array, starts, types.intp, words), lower


@intrinsic
def gather_words(
    typer: Typer, byte_array: types.Array, rows: Lanes, stride: Integer, offset: Integer
) -> Definition:
    """Load the int32 at byte `row * stride + offset` for each lane of `rows`.

    Scalar loads are faster than x86's gather instruction, and a loop over `offset` keeps the rows'
    addresses in registers.
    """
    lanes = Lanes(types.int32, rows.width)

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        words = context.get_value_type(lanes)(None)
        for lane in map(cgutils.int32_t, range(rows.width)):
            row = builder.zext(builder.extract_element(values[1], lane), cgutils.intp_t)
            start = builder.add(builder.mul(row, values[2]), values[3])
            pointer = _emit_address(context, builder, signature, (values[0], start), types.int32)
            words = builder.insert_element(words, builder.load(pointer, align=1), lane)
        return words

    return lanes(byte_array, rows, types.intp, types.intp), lower


@intrinsic
def load_word(typer: Typer, byte_array: types.Array, start: Integer) -> Definition:
    """Load the unaligned uint32 at byte `start`."""
    return _define_load(byte_array, types.uint32)


@intrinsic
def store_word(typer: Typer, byte_array: types.Array, start: Integer, word: Integer) -> Definition:
    """Store `word` as an unaligned uint32 at byte `start`."""
    return _define_store(byte_array, types.uint32)


@intrinsic
def prefetch(typer: Typer, array: types.Array, index: Integer) -> Definition:
    """Prefetch `array[index]` into the cache. An out-of-bounds `index` is safe."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        data = context.make_array(array)(context, builder, values[0]).data
        pointer = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
        hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, in all caches, as data
        function_type = ir.FunctionType(
            ir.VoidType(), [pointer.type, *(hint.type for hint in hints)]
        )
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [pointer, *hints])

    return types.void(array, types.intp), lower


@intrinsic
def select_scalar(typer: Typer, condition: Type, if_true: Type, if_false: Type) -> Definition:
    """Return `if_true if condition else if_false` without a branch to mispredict."""
    result_type = typer.unify_types(if_true, if_false)

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        selected = builder.select(*values)
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    return result_type(types.boolean, result_type, result_type), lower


@intrinsic
def count_true(typer: Typer, condition: Type) -> Definition:
    """Count the lanes in which `condition` holds."""

    def lower(context: Context, builder: IRBuilder, signature: Signature, values: Values) -> Value:
        bits = builder.bitcast(values[0], ir.IntType(WIDTH))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(condition), lower


@intrinsic
def popcount(typer: Typer, word: Integer) -> Definition:
    """Count the set bits of a 64-bit word."""
    return types.int64(types.uint64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def count_trailing_zeros(typer: Typer, word: Integer) -> Definition:
    """Return the index of a 64-bit word's lowest set bit."""
    signature = types.int64(types.uint64)
    return signature, lambda _, builder, __, values: builder.cttz(values[0], cgutils.false_bit)
