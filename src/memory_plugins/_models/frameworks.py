"""Recognising a framework's objects without importing the framework."""

import sys


def is_a(value: object, module: str, name: str) -> bool:
    """An instance can exist only if the module that defines its class is already loaded."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)
