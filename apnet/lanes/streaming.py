"""Helps kernels through arrays that are larger than the cache."""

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
def prefetch(_: Any, arrays: Any, place: Any) -> Any:
    """Start fetching the element at one flat `place` of each array. It may lie past their ends."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        hints = [cgutils.int32_t(hint) for hint in (0, 2, 1)]  # to read, in a while, as data
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(h.type for h in hints)])
        function = builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], declared)
        for array, value in zip(arrays, cgutils.unpack_tuple(builder, values[0]), strict=True):
            data = context.make_array(array)(context, builder, value).data
            start = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
            for offset in range(0, min(array.dtype.size, _MOST_PREFETCHED), _CACHE_LINE):
                builder.call(function, [builder.gep(start, [cgutils.int32_t(offset)]), *hints])
        return context.get_dummy_value()

    return types.none(arrays, types.intp), lower
