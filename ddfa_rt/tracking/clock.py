"""A video's time, made to rise whatever the caller's times do."""

USUAL_FRAME_S = 1 / 30
LONGEST_FRAME_S = 3600


class Clock:
    def __init__(self) -> None:
        self.now_s = 0.0
        self._given_s: float | None = None

    def tick(self, time_s: float | None) -> float:
        """Move on to a frame with this time. Returns the seconds since the last."""
        gap = 0 if time_s is None or self._given_s is None else time_s - self._given_s
        elapsed = min(gap, LONGEST_FRAME_S) if gap > 1e-6 else USUAL_FRAME_S
        self._given_s = time_s
        self.now_s += elapsed
        return elapsed
