"""The chat page, the operator's view and the JSON API behind them."""

from memory_plugins.web._app import listen, run
from memory_plugins.web._callers import Site
from memory_plugins.web._guards import Access

__all__ = ["Access", "Site", "listen", "run"]
