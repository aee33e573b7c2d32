"""The `ddfa-rt` command."""
