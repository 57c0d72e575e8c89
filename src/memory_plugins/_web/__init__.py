"""The chat page, the operator's view and the JSON API behind them."""

from memory_plugins._web.callers import Site
from memory_plugins._web.guards import Access
from memory_plugins._web.server import listen, run

__all__ = ["Access", "Site", "listen", "run"]
