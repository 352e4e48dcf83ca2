"""How this project compiles loops, and the instructions that numba does not expose."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function, **options: bool) -> Function:
    """Compile `function` on its first call. It releases the GIL, so threads can share the work."""
    compiled = numba.njit(
        function, nogil=True, fastmath=_FAST_MATH, error_model="numpy", no_cfunc_wrapper=True, **options
    )
    with suppress(RuntimeError):  # no folder is writable: compile in every process
        compiled.enable_caching()
    return cast(Function, compiled)


def inner(function: Function) -> Function:
    """A kernel that only other kernels may call, and that neither makes nor returns an array.

    It is inlined and counts no references. Passing its arrays can otherwise cost more than its work.
    """
    return kernel(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), pointee.as_pointer())


def _prefetch(_typing: Any, array: Any, _offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address, flag = _address(context, builder, signature, arguments, ir.IntType(8)), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape)
        builder.call(function, [address, flag(0), flag(3), flag(1)])  # read, keep close, data

    return numba.void(array, numba.int64), emit


def _load_word(_typing: Any, array: Any, _offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, ir.IntType(64)), align=1)

    return numba.uint64(array, numba.int64), emit


def _store_word(_typing: Any, array: Any, _offset: Any, _word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, ir.IntType(64)), align=1)

    return numba.void(array, numba.int64, numba.uint64), emit


def _zero_bytes(_typing: Any, _word: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.lshr(builder.cttz(arguments[0], ir.IntType(1)(0)), ir.IntType(64)(3))

    return numba.int64(numba.uint64), emit


prefetch: Callable[[NDArray[Any], int], None] = intrinsic(_prefetch)
"""Inside a kernel: start loading the element at a flat offset of a contiguous array."""

load_word: Callable[[NDArray[np.uint8] | bytes, int], np.uint64] = intrinsic(_load_word)
"""Inside a kernel: the eight bytes at an offset, as one integer."""

store_word: Callable[[NDArray[np.uint8], int, np.uint64], None] = intrinsic(_store_word)

zero_bytes: Callable[[np.uint64], int] = intrinsic(_zero_bytes)
"""Inside a kernel: how many zero bytes a loaded word starts with."""
