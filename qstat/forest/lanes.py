"""Sixteen float32 values as one SIMD value, for use inside kernels.

Numba does not vectorise a short loop across features, which is the inner loop of a random split. These
operations say it outright; LLVM maps them to whatever registers the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

WIDTH, DOUBLES = 16, 8
# Callers omit the typing context, which a type checker cannot know.
intrinsic: Callable[[Any], Any] = extending.intrinsic
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any, vector: Any = _VECTOR) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


def _repeated(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(ir.Constant(vector, None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, ir.Constant(ir.VectorType(ir.IntType(32), vector.count), None)
    )


def _is_packed(array: Any) -> bool:
    return bool(array.dtype == types.float32 and array.layout == "C")


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + WIDTH]`, with no check of bounds."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments[:2]), align=4, typ=_VECTOR)

    return (_LANES(array, types.intp), emit) if _is_packed(array) else None


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return (types.void(array, types.intp, _LANES), emit) if _is_packed(array) else None


@intrinsic
def spread(typing: Any, number: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _repeated(builder, arguments[0], _VECTOR)

    return _LANES(types.float32), emit


@intrinsic
def where_at_most(typing: Any, value: Any, limit: Any, then: Any, otherwise: Any) -> Any:
    """`np.where(value <= limit, then, otherwise)`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *arguments[:2]), *arguments[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


@intrinsic
def smaller(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *arguments)

    return _LANES(_LANES, _LANES), emit


@intrinsic
def larger(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *arguments), *arguments)

    return _LANES(_LANES, _LANES), emit


@intrinsic
def first_largest(typing: Any, value: Any) -> Any:
    """`np.argmax(value)`, for lanes that hold no NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        largest = arguments[0]
        for distance in (8, 4, 2, 1):
            partners = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), [i ^ distance for i in range(WIDTH)])
            other = builder.shuffle_vector(largest, largest, partners)
            largest = builder.select(builder.fcmp_ordered(">", other, largest), other, largest)
        hits = builder.bitcast(builder.fcmp_ordered("==", arguments[0], largest), ir.IntType(WIDTH))
        return builder.zext(builder.cttz(hits, ir.IntType(1)(0)), ir.IntType(64))

    return types.int64(_LANES), emit


@intrinsic
def add_scaled(typing: Any, out: Any, start: Any, factor: Any, source: Any, first: Any) -> Any:
    """For float64: `out.flat[start : start + DOUBLES] += factor * source.flat[first : first + DOUBLES]`."""
    doubles = ir.VectorType(ir.DoubleType(), DOUBLES)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, origin = (
            _address(context, builder, signature.args[i], arguments[i], arguments[i + 1], doubles)
            for i in (0, 3)
        )
        before, added = (builder.load(address, align=8, typ=doubles) for address in (target, origin))
        product = builder.fmul(_repeated(builder, arguments[2], doubles), added, flags=["contract"])
        builder.store(builder.fadd(before, product, flags=["contract"]), target, align=8)

    is_packed = all(array.dtype == types.float64 and array.layout == "C" for array in (out, source))
    return (types.void(out, types.intp, types.float64, source, types.intp), emit) if is_packed else None


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, pair: getattr(
            builder, instruction
        )(*pair)

    @overload(operation)
    def on_lanes(left: Any, right: Any) -> Any:
        def implementation(left: Any, right: Any) -> Any:
            return apply(left, right)

        return implementation if left == right == _LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
