"""The chat page, the operator's view and the JSON API behind them."""

from memory_plugins._types.errors import needs_extra

with needs_extra("web"):
    from memory_plugins.web._app import create_app

__all__ = ["create_app"]
