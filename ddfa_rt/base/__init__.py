"""What every room stands on: arrays, numba, rotations, the rasteriser and whole-file writes."""
