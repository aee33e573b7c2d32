"""The face model, and the layout of its parameters."""
