"""Long-term memory for LangChain and LlamaIndex, on Chroma."""

import lazy_loader

# The names are those of __init__.pyi. They load on first use, since Chroma takes a second.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
