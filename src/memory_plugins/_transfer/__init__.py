"""Importing chat histories, and exporting a store."""
