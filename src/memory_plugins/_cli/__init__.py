"""The `memory-plugins` command."""
