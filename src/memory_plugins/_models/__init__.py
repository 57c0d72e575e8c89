"""Embedders and LLM clients."""
