"""The chat page, the operator's view and the JSON API behind them."""

from memory_plugins.web._callers import Site
from memory_plugins.web._guards import Access
from memory_plugins.web._server import listen, run

__all__ = ["Access", "Site", "listen", "run"]
