"""Helps kernels through arrays that are larger than the cache."""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_CACHE_LINE = 64
_MOST_PREFETCHED = 2048  # With more to an element, the arithmetic hides the wait anyway.


@intrinsic  # type: ignore[untyped-decorator]
def flat(_: Any, array: Any) -> Any:
    """A contiguous array as one axis. Numba's own `reshape` calls into C."""
    result = array.copy(ndim=1)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = context.make_array(array)(context, builder, values[0])
        view = context.make_array(result)(context, builder)
        extent = {"shape": [whole.nitems], "strides": [whole.itemsize], "itemsize": whole.itemsize}
        context.populate_array(view, data=whole.data, meminfo=None, **extent)
        return view._getvalue()

    return (result(array), lower) if array.layout == "C" else None


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, arrays: Any, index: Any) -> Any:
    """Start fetching `array[index]`, which may lie past the end, from a nested tuple of arrays.

    It takes the arrays with as many axes as `index`. They must be contiguous and of one shape.
    """

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]  # to read, in a while, as data
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(h.type for h in hints)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], declared)
        found = [pair for pair in _leaves(builder, arrays, values[0]) if pair[0].ndim == len(index)]
        views = [context.make_array(array)(context, builder, value) for array, value in found]
        place, shape = cgutils.intp_t(0), cgutils.unpack_tuple(builder, views[0].shape)
        for i, length in zip(cgutils.unpack_tuple(builder, values[1]), shape, strict=True):
            place = builder.add(builder.mul(place, length), i)
        for (array, _), view in zip(found, views, strict=True):
            start = builder.bitcast(builder.gep(view.data, [place]), cgutils.voidptr_t)
            for offset in range(0, min(array.dtype.size, _MOST_PREFETCHED), _CACHE_LINE):
                builder.call(function, [builder.gep(start, [cgutils.int32_t(offset)]), *hints])
        return context.get_dummy_value()

    return types.none(arrays, index), lower


def _leaves(builder: Any, type_: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    """The type and value of each array in a nested tuple."""
    if isinstance(type_, types.Array):
        yield type_, value
    else:
        for pair in zip(type_, cgutils.unpack_tuple(builder, value), strict=True):
            yield from _leaves(builder, *pair)
