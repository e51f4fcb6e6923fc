"""Plain values as the bytes that `torch.save` writes, without PyTorch and without running code."""

import argparse
import collections
import io
import pickle
import sys
import zipfile
from pathlib import PurePath, PurePosixPath
from typing import Any

import numpy as np

from weft._errors import InputError

MAX_DEPTH = 64
TOO_DEEP = f"is nested over {MAX_DEPTH} deep, or holds itself; flatten it"

_SCALARS = (type(None), bool, int, float, complex, str, bytes, bytearray)
_BUILT_IN = ("set", "frozenset", "complex", "bytes", "bytearray")
_CLASSES = {
    *((module, name) for module in ("builtins", "__builtin__") for name in _BUILT_IN),
    ("collections", "Counter"),
    ("collections", "OrderedDict"),
    ("collections", "deque"),
    ("argparse", "Namespace"),
    ("pathlib", "Path"),
    ("pathlib", "PosixPath"),
    *(("numpy", np.dtype(code).type.__name__) for code in "?bhilqBHILQefdFD"),
    ("torch", "Size"),
    ("torch", "device"),
}


def is_common(value: object) -> bool:
    """Whether the manifest can hold it."""
    if type(value) is str:
        return len(value) <= 4096 and value.encode(errors="replace").decode() == value
    return type(value) in (bool, float) or (type(value) is int and -(2**63) <= value < 2**63)


class _Call:
    """Is pickled as a call."""

    def __init__(self, function: Any, *arguments: object) -> None:
        self.parts = (function, arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.parts


def _canonical(value: Any, depth: int) -> Any:
    """So that equal values give equal bytes in every process."""
    if depth > MAX_DEPTH:
        raise InputError(f"it {TOO_DEEP}")
    kind = type(value)
    if isinstance(value, np.generic) and type(value.item()) in _SCALARS:
        return _Call(kind, value.item()) if value.dtype.kind in "biufc" else value.item()
    if kind in _SCALARS or (kind.__module__, kind.__name__) in {
        ("torch", name) for name in ("dtype", "device", "Size")
    }:
        return value
    if isinstance(value, dict | argparse.Namespace):
        items = (value if isinstance(value, dict) else vars(value)).items()
        members = {_canonical(key, depth + 1): _canonical(item, depth + 1) for key, item in items}
        if kind is argparse.Namespace:
            return argparse.Namespace(**members)
        return kind(members) if kind in (collections.Counter, collections.OrderedDict) else members
    if isinstance(value, list | tuple | set | frozenset | collections.deque):
        listed = [_canonical(item, depth + 1) for item in value]
        if isinstance(value, set | frozenset):
            return _Call(set if isinstance(value, set) else frozenset, sorted(listed, key=_pickled))
        if isinstance(value, collections.deque):
            return _Call(collections.deque, listed, value.maxlen)
        return tuple(listed) if isinstance(value, tuple) else listed
    if isinstance(value, PurePath):
        return _Call(kind, str(PurePosixPath(value)))
    raise InputError(
        f"it holds a {kind.__module__}.{kind.__qualname__}, which is neither an array nor a plain "
        "value; give it state_dict and load_state_dict, or save its fields"
    )


def _pickled(value: object) -> bytes:
    out = io.BytesIO()
    pickler = pickle.Pickler(out, 2)
    pickler.fast = True  # or the bytes would tell which of the equal parts are one object
    pickler.dump(value)
    return out.getvalue()


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        module = module.removesuffix("._local")  # pathlib, in Python 3.13
        if (module, name) == ("_codecs", "encode"):
            return lambda text, _encoding: text.encode("latin-1")
        if (module, name) in _CLASSES:
            return super().find_class(module, name)
        torch = sys.modules.get("torch")
        if module == "torch" and torch and isinstance(vars(torch).get(name), torch.dtype):
            return vars(torch)[name]
        raise InputError(f"it needs {module}.{name}, and Weft runs no such code; leave it out")


def encode(value: object) -> bytes:
    out = io.BytesIO()
    entries = {
        "data.pkl": _pickled(_canonical(value, 0)),
        "byteorder": b"little",
        "version": b"3\n",
    }
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in entries.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), data)
    return out.getvalue()


def decode(data: bytes) -> Any:
    """Bytes that `torch.save` did not write stand for themselves."""
    if not data.startswith(b"PK\3\4"):
        return data
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            pickles = [
                entry for entry in archive.infolist() if entry.filename.endswith("/data.pkl")
            ]
            if not pickles or pickles[0].compress_type != zipfile.ZIP_STORED:
                return data
            return _Unpickler(io.BytesIO(archive.read(pickles[0]))).load()
    except InputError:
        raise
    except Exception as error:  # a pickle can raise any
        raise InputError(f"it is not a plain value ({error}); leave it out") from error


def like(model: Any, value: Any) -> Any:
    """`value` with the types that saving took from `model`, and in its memory if it can be."""
    if isinstance(model, tuple) and hasattr(model, "_fields") and isinstance(value, tuple):
        return type(model)(*value) if len(value) == len(model) else value
    if isinstance(model, dict) and isinstance(value, dict):
        members = {key: like(model.get(key), item) for key, item in value.items()}
        model.clear()
        for key, item in members.items():
            model[key] = item
        return model
    if isinstance(model, list) and isinstance(value, list):
        model[:] = value
        return model
    return value
