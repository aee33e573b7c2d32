"""From an image to fitted faces: detection, the cascade and the choice of device."""
