"""Users' values as NumPy arrays of the engine's dtypes.

The engine's strings are bytes. Those that the user gave as `str` have the dtype "str"
here, and are decoded again on their way out.
"""

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

STRING, TEXT = "string", "str"
STRINGS = STRING, TEXT
_NUMBERS = {
    *("bool", "bfloat16", "float16", "float32", "float64", "complex64", "complex128"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
}


def dtype_name(dtype: object) -> str:
    """From a name, a Python type, or a dtype of NumPy, JAX or PyTorch."""
    if isinstance(dtype, str) and (dtype in STRINGS or dtype in _NUMBERS):
        return dtype
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
    else:
        own = np.dtype(dtype)  # type: ignore[call-overload]
        name = {"O": STRING, "S": STRING, "U": TEXT, "T": TEXT}.get(own.kind, own.name)
    if name not in STRINGS and name not in _NUMBERS:
        raise TypeError(f"mirrorfeed has no dtype {name}")
    return name


def engine_dtype(name: str) -> str:
    return STRING if name == TEXT else name


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
    return np.dtype(object if name in STRINGS else name)


def is_torch_tensor(value: object) -> bool:
    return hasattr(value, "resolve_conj") and hasattr(value, "__dlpack__")


def plain_tensor(tensor: Any) -> Any:
    """A PyTorch tensor whose memory has its values, and which can be exported."""
    return tensor.detach().resolve_conj().resolve_neg()


def to_numpy(value: Any) -> NDArray[Any]:
    """With no copy if `value` is an array of numbers already."""
    if is_torch_tensor(value):
        if str(value.dtype) == "torch.bfloat16":
            value = value.float().numpy(force=True).astype(numpy_dtype("bfloat16"))
        else:
            value = value.numpy(force=True)
    first = value
    while isinstance(first, list | tuple) and first:
        first = first[0]
    # NumPy's own strings would lose any zero bytes at their ends.
    array = np.asarray(value, object if isinstance(first, str | bytes) else None)
    return array.astype(object, copy=False) if array.dtype.kind in "SUT" else array


def dtype_of(array: NDArray[Any]) -> str:
    if array.dtype.kind == "O" and array.size > 0:
        _to_bytes(array.flat[0])
        return TEXT if isinstance(array.flat[0], str) else STRING
    return dtype_name(array.dtype)


def encoded(strings: NDArray[Any]) -> NDArray[Any]:
    return _each(strings, _to_bytes)


def decoded(value: Any) -> Any:
    """One string or an array of them. Bytes that are not UTF-8 can be got back."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    return _each(value, decoded)


def _each(array: NDArray[Any], change: Callable[[Any], object]) -> NDArray[Any]:
    result = np.empty(array.shape, object)
    result.flat[:] = [change(item) for item in array.flat]
    return result


def _to_bytes(item: object) -> bytes:
    if isinstance(item, str):
        return item.encode(errors="surrogateescape")
    if isinstance(item, bytes):
        return bytes(item)
    raise TypeError(
        f"an array must not mix strings and numbers, but this one has {item!r}"
        if isinstance(item, int | float)
        else "a value must be a number, a string or an array of either, "
        f"but there is a {type(item).__name__}"
    )


def convert(value: object, dtype: np.dtype[Any], may_round: bool) -> NDArray[Any]:
    """A contiguous array of `dtype`. It refuses to change a value."""
    if type(value) is np.ndarray and value.dtype == dtype and dtype.kind != "O":
        return value if value.flags.c_contiguous else value.copy()
    is_number = dtype.kind != "O" and type(value) in (int, float, dtype.type)
    array = np.asarray(value) if is_number else to_numpy(value)
    if array.dtype.kind == "O":
        array = encoded(array)
    if array.dtype == dtype or array.size == 0:
        return np.asarray(array, dtype, order="C")
    names = dtype_name(array.dtype), dtype_name(dtype)
    if STRING not in names and (array.dtype.kind != "c" or dtype.kind == "c"):
        with np.errstate(all="ignore"):
            result = np.asarray(array, dtype, order="C")
            if (may_round and dtype.kind not in "biu") or _are_equal(result, array):
                return result
    raise ValueError(f"it is {names[1]}, which cannot hold these {names[0]} values")


def _are_equal(cast: NDArray[Any], original: NDArray[Any]) -> bool:
    """Both ways, since a comparison of two dtypes may itself round."""
    back = (cast if original.dtype.kind == "c" else cast.real).astype(original.dtype)
    both_nan = (original != original) & (cast != cast)
    return bool(np.all((back == original) & (cast == original) | both_nan))
