"""Summaries, facts, analyses and upkeep, and the worker that runs them."""
