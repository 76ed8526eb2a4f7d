"""Eight lanes to and from a flat, plain array, in which they lie `stride` entries apart."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from apnet.lanes.formula import Value
from apnet.lanes.layout import LANES
from apnet.lanes.scalars import DOUBLES

_LANE = ir.IntType(32)


def _addresses(context: Any, builder: Any, array: Any, values: Any) -> list[Any]:
    data, (first, stride) = context.make_array(array)(context, builder, values[0]).data, values[1:3]
    places = (builder.add(first, builder.mul(stride, stride.type(lane))) for lane in range(LANES))
    return [builder.gep(data, [place]) for place in places]


@intrinsic  # type: ignore[untyped-decorator]
def read_strided(_: Any, array: Any, first: Any, stride: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = DOUBLES(ir.Undefined)
        for lane, address in enumerate(_addresses(context, builder, array, values)):
            entry = context.unpack_value(builder, array.dtype, address)
            entry = context.cast(builder, entry, array.dtype, types.float64)
            lanes = builder.insert_element(lanes, entry, _LANE(lane))
        return lanes

    return Value("real")(array, types.intp, types.intp), lower


@intrinsic  # type: ignore[untyped-decorator]
def write_strided(_: Any, array: Any, first: Any, stride: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for lane, address in enumerate(_addresses(context, builder, array, values)):
            builder.store(builder.extract_element(values[3], _LANE(lane)), address)
        return context.get_dummy_value()

    return types.none(array, types.intp, types.intp, lanes), lower
