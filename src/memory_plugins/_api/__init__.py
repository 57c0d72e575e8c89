"""The public classes. They check what callers give them, and pass each call on."""
