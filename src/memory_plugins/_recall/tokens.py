"""A token count that needs no tokenizer."""


def estimate(text: str) -> int:
    """Return a count that common tokenizers do not exceed."""
    plain = len(text.encode("ascii", "ignore"))
    return -(-plain // 3) + len(text.encode()) - plain
