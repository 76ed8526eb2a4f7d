"""The bridge between Numba and the eight-lane values.

A *formula* is a plain Python function of such values, with no branch that depends on them. When
a kernel calls one, it is run once, at compile time, and leaves its instructions in the kernel.
Operators work in kernels in the same way. An element of a lanes array is read wherever it is
used, numbers are shared by all lanes, and `array[index] = value` writes an element.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from apnet.lanes.halves import HALVES, SINGLES, from_halves, to_halves
from apnet.lanes.layout import LANES
from apnet.lanes.loops import Memory
from apnet.lanes.matrices import Hermitian, Tensor, Vector
from apnet.lanes.scalars import DOUBLES, FLAGS, Code, Complex, Mask, Real

_KINDS: dict[str, Any] = {
    kind.__name__.lower(): kind for kind in (Mask, Real, Complex, Vector, Hermitian)
}
_BYTES = ir.VectorType(ir.IntType(8), LANES)
_NARROW = {types.float32: SINGLES, types.uint16: HALVES, types.uint8: _BYTES}


class Value(types.Type):  # type: ignore[misc]
    """Numba's type for any eight-lane value."""

    def __init__(self, kind: str, size: int = 0) -> None:
        self.kind, self.size = kind, size
        super().__init__(f"{kind}{size or ''}x{LANES}")


@register_model(Value)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, value: Value) -> None:
        scalars = {"mask": FLAGS, "real": DOUBLES, "complex": ir.ArrayType(DOUBLES, 2)}
        super().__init__(manager, value, scalars.get(value.kind, DOUBLES.as_pointer()))


def _is_lanes(type_: Any) -> bool:
    is_element = isinstance(type_, types.Record) and set(type_.fields) <= set(_KINDS)
    return is_element or isinstance(type_, Value)


def _element(record: Any, pointer: Any) -> tuple[str, int, Any, Any]:
    """An array element's kind, number of reals, vector type in memory, and address."""
    ((kind, field),) = record.fields.items()
    stored = _NARROW.get(field.type.dtype, DOUBLES)
    return kind, field.type.shape[0], stored, Code.builder.bitcast(pointer, stored.as_pointer())


def _read(record: Any, pointer: Any) -> Any:
    kind, count, stored, pointer = _element(record, pointer)
    if stored != DOUBLES:
        narrow = Code.builder.load(pointer, align=1)
        widen = Code.builder.uitofp if stored == _BYTES else Code.builder.fpext
        return Real(widen(from_halves(narrow) if stored == HALVES else narrow, DOUBLES))
    memory = Memory(pointer)
    if kind == "vector":
        return Vector(count // 2, memory)
    if kind == "hermitian":
        return Hermitian(math.isqrt(count), memory)
    return memory[0] if kind == "real" else Complex(memory[0], memory[1])


def _write(record: Any, pointer: Any, x: Any) -> None:
    _, _, stored, pointer = _element(record, pointer)
    builder, memory = Code.builder, Memory(pointer)
    if isinstance(x, Tensor):
        type(x)(x.size, memory).assign(Real, x)
    elif isinstance(x, Complex):
        memory[0], memory[1] = x.real, x.imag
    elif stored == DOUBLES:
        memory[0] = x
    elif stored == _BYTES:
        builder.store(builder.fptoui(x.value, _BYTES), pointer, align=1)
    else:
        single = builder.fptrunc(x.value, SINGLES)
        builder.store(to_halves(single) if stored == HALVES else single, pointer, align=1)


def _broadcast(context: Any, type_: Any, number: Any) -> Real:
    builder = Code.builder
    number = context.cast(builder, number, type_, types.float64)
    first = builder.insert_element(DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
    everywhere = ir.VectorType(ir.IntType(32), LANES)([0] * LANES)
    return Real(builder.shuffle_vector(first, first, everywhere))


def _from_numba(context: Any, type_: Any, value: Any) -> Any:
    if isinstance(type_, types.Record):
        return _read(type_, value)
    if isinstance(type_, types.Complex):
        halves = cgutils.unpack_tuple(Code.builder, value, 2)
        return Complex(*(_broadcast(context, type_.underlying_float, half) for half in halves))
    if not isinstance(type_, Value):
        return _broadcast(context, type_, value)
    if type_.kind == "complex":
        return Complex(*map(Real, cgutils.unpack_tuple(Code.builder, value, 2)))
    kind = _KINDS[type_.kind]
    return kind(type_.size, Memory(value)) if type_.size else kind(value)


def _to_numba(context: Any, x: Any) -> tuple[Any, Any]:
    """A formula's result, as a Numba type and an LLVM value."""
    if isinstance(x, tuple):
        members, values = zip(*(_to_numba(context, member) for member in x), strict=True)
        type_ = types.Tuple(members)
        return type_, context.make_tuple(Code.builder, type_, values)
    kind = type(x).__name__.lower()
    if isinstance(x, Tensor):
        return Value(kind, x.size), x.memory.pointer
    if isinstance(x, Complex):
        return Value(kind), cgutils.pack_array(Code.builder, [x.real.value, x.imag.value])
    return (Value(kind), x.value) if isinstance(x, Real | Mask) else (types.boolean, x)


def _trace(rule: Callable[..., Any], context: Any, builder: Any, types_: Any, values: Any) -> Any:
    Code.builder = builder
    arguments = (_from_numba(context, *pair) for pair in zip(types_, values, strict=True))
    return _to_numba(context, rule(*arguments))


@cache
def _result_type(rule: Callable[..., Any], types_: tuple[Any, ...]) -> Any:
    """Found by running the rule into a function that is then thrown away."""
    context = cpu_target.target_context
    signature = ir.FunctionType(ir.VoidType(), [context.get_value_type(t) for t in types_])
    function = ir.Function(ir.Module(), signature, "trial")
    builder = ir.IRBuilder(function.append_basic_block())
    return _trace(rule, context, builder, types_, function.args)[0]


def _define(
    key: Any, rule: Callable[..., Any], takes: Callable[..., bool], *patterns: tuple[Any, ...]
) -> None:
    """Teach Numba that calling `key` on argument types that `takes` accepts means `rule`."""

    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: tuple[Any, ...], kws: Any) -> Any:
            args = tuple(map(types.unliteral, args))
            return _result_type(rule, args)(*args) if takes(*args) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _trace(rule, context, builder, signature.args, values)[1]

    Typing.key = key
    infer_global(key, types.Function(Typing))
    for pattern in patterns:
        lower_builtin(key, *pattern)(lower)


def formula[F: Callable[..., Any]](function: F) -> F:
    """Let kernels call `function`, as other formulas can."""
    _define(function, function, lambda *args: True, (types.VarArg(types.Any),))
    return function


def _in_place(rule: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """`total += x` keeps a vector or matrix where it is, so that loops can carry it."""
    return lambda a, b: a.assign(Real, rule(a, b)) if isinstance(a, Tensor) else rule(a, b)


def _define_operators() -> None:
    def takes(*args: Any) -> bool:
        return any(map(_is_lanes, args))

    lanes, anything = (Value, types.Record), (Value, types.Record, types.Number)
    pairs = [(a, b) for a in anything for b in anything if a in lanes or b in lanes]
    comparisons = ("lt", "le", "gt", "ge", "eq", "ne")
    for name in ("add", "sub", "mul", "truediv", "matmul", "and_", "or_", *comparisons):
        _define(getattr(operator, name), getattr(operator, name), takes, *pairs)
    for name in ("add", "sub", "mul"):
        _define(getattr(operator, "i" + name), _in_place(getattr(operator, name)), takes, *pairs)
    for function in (operator.neg, abs):
        _define(function, function, takes, (Value,), (types.Record,))


_define_operators()


@infer_global(operator.setitem)
class _SetElement(AbstractTemplate):  # type: ignore[misc]
    def generic(self, args: tuple[Any, ...], kws: Any) -> Any:
        array, _, value = args
        fits = isinstance(value, Value) and value.kind in getattr(array.dtype, "fields", ())
        return types.none(*args) if fits else None


@lower_builtin(operator.setitem, types.Array, types.Any, Value)  # type: ignore[untyped-decorator]
def _set_element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, index, value = signature.args
    locate = context.get_function(operator.getitem, array.dtype(array, index))
    pointer, Code.builder = locate(builder, values[:2]), builder
    _write(array.dtype, pointer, _from_numba(context, value, values[2]))
    return context.get_dummy_value()
