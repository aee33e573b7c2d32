"""Memory by its address, for kernels that read the caller's frame where it lies."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

FOR_READING, KEEP_CLOSE, DATA = 0, 3, 1  # llvm.prefetch's flags.


def _pointer(context: Any, builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, context.get_value_type(types.uint8).as_pointer())


def _byte_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, arguments[0]))

    return types.uint8(types.int64), generate


def _prefetch(typing_context: Any, address: Any) -> Any:
    """Only a hint to the processor, so any address is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        flags = (context.get_constant(types.int32, flag) for flag in (FOR_READING, KEEP_CLOSE, DATA))
        values = [_pointer(context, builder, arguments[0]), *flags]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", fnty=kind), values)

    return types.void(types.int64), generate


byte_at: Any = intrinsic(_byte_at)
prefetch: Any = intrinsic(_prefetch)
