"""Search over one user's records. Nothing here does I/O."""
