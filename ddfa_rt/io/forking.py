"""Keep a forked child from cleaning up after its parent.

A child has none of its parent's threads. To close or free a codec is to wait for its threads, so the child would hang,
at the latest as it exits.
"""

import ctypes
import os
import weakref

_owners: weakref.WeakSet[object] = weakref.WeakSet()
_inherited: set[int] = set()


def keep_from_children(owner: object) -> None:
    """In a child, `owner` will never be freed, and `is_inherited` will be true of it."""
    _owners.add(owner)


def is_inherited(owner: object) -> bool:
    return id(owner) in _inherited


def _abandon() -> None:
    for owner in _owners:
        _inherited.add(id(owner))
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # A reference in Python would be dropped at exit.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon)
