"""What the framework adapters share. Nothing here imports a framework."""
