"""Reading video and photos."""
