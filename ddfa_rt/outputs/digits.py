"""Numbers as a row of text. Python's own formatting would take most of a table's time."""

import numpy as np

from ddfa_rt.base.arrays import FloatArray, UInt8Array
from ddfa_rt.base.jit import kernel

WIDEST = 20  # Characters of a number and its comma.
LARGEST = 1e16  # In units of the last decimal.
COMMA, MINUS, POINT, ZERO, N, A = b",-.0na"


def joined(values: FloatArray, decimals: UInt8Array) -> str:
    """Each of the (N,) values with its own number of decimals, and a comma before it. One that is no number is nan."""
    text = np.empty(WIDEST * len(values), np.uint8)
    return text[_write_backwards(values, decimals, text) :].tobytes().decode("ascii")


@kernel
def _write_backwards(values: FloatArray, decimals: UInt8Array, text: UInt8Array) -> int:
    """Fills `text` from its end, since a number's last digit is known first. Returns where the row starts."""
    at = len(text)
    for i in range(len(values) - 1, -1, -1):
        places, scale = np.int64(decimals[i]), 1.0
        for _ in range(places):
            scale *= 10
        scaled = np.rint(abs(values[i]) * scale)
        if scaled < LARGEST:
            rest, place = np.int64(scaled), 0
            while rest or place <= places:
                if place == places and places:
                    at -= 1
                    text[at] = POINT
                at -= 1
                text[at] = ZERO + rest % 10
                rest, place = rest // 10, place + 1
            if values[i] < 0 and scaled:
                at -= 1
                text[at] = MINUS
        else:
            at -= 3
            text[at], text[at + 1], text[at + 2] = N, A, N
        at -= 1
        text[at] = COMMA
    return at
