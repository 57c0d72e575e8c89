"""Chroma: connections, the stored format, repair and compaction."""
