"""Training samples made from the labelled photos."""
