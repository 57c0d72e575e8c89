"""JSON with NumPy arrays in it, as bytes. Sockets and snapshots use it, and never pickle.

safetensors has a similar layout, but it copies the arrays. Here a large snapshot is written from
the arrays themselves and mapped when it is read, which keeps a user's first recall quick.
"""

import json
import struct
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

_SIZE = struct.Struct("<Q")
_ALIGNMENT = 64

Buffer = bytes | memoryview


def pack(
    plain: object, arrays: Mapping[str, NDArray[Any]] | None = None, *, spare: float = 0
) -> list[Buffer]:
    """Return the parts of a JSON value and some named arrays. The arrays are not copied.

    Args:
        plain: The JSON value.
        arrays: The arrays.
        spare: Rows of zeros to add to each array, as a share of its length.
    """
    parts: list[Buffer] = []
    places, size = {}, 0
    for name, values in (arrays or {}).items():
        shape = (int(len(values) * (1 + spare)), *values.shape[1:])
        places[name] = values.dtype.str, shape, size
        whole = _aligned(prod(shape) * values.itemsize)
        parts += [values.ravel().view(np.uint8).data, bytes(whole - values.nbytes)]
        size += whole
    text = json.dumps([plain, places]).encode()
    text = text.ljust(_aligned(len(text) + _SIZE.size) - _SIZE.size)
    return [_SIZE.pack(len(text)), text, *parts]


def unpack(data: Buffer) -> tuple[Any, dict[str, NDArray[Any]]]:
    """Undo `pack`. The arrays are views of `data`."""
    start = _SIZE.size + _SIZE.unpack_from(data)[0]
    plain, places = json.loads(bytes(data[_SIZE.size : start]))
    return plain, {
        name: np.frombuffer(data, kind, prod(shape), start + at).reshape(shape)
        for name, (kind, shape, at) in places.items()
    }


def _aligned(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
