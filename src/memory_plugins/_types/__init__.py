"""The records, settings, limits and errors that every layer uses. Nothing here does I/O."""
