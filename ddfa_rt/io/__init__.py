"""Reading video and photos."""

TIMEOUT_S = 10.0  # How long a camera or server may send nothing, by default.
