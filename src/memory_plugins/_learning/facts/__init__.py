"""Facts: the prompt, the checks on what the model answers, and storing the result."""
