"""Readers and writers: video, photos, tables, meshes and network streams."""
