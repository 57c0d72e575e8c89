"""Summaries, overviews and analyses: those who write them, and storing the result."""
