"""Finding faces to start the cascade from."""
