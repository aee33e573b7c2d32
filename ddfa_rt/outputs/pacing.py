"""Play a file at its own speed."""

import time

LONGEST_WAIT_S = 1.0


class Pacer:
    def __init__(self) -> None:
        self._offset_s = -float("inf")

    def wait_for(self, time_s: float) -> None:
        """Sleep until a frame is due. One that is late, as a live one always is, restarts the clock."""
        early_s = time_s + self._offset_s - time.perf_counter()
        if 0 < early_s < LONGEST_WAIT_S:
            time.sleep(early_s)
        else:
            self._offset_s = time.perf_counter() - time_s
