"""The devices that the cascade runs on."""
