"""Building the face model."""
