"""One user's memory as an MCP server."""

from memory_plugins._mcp.over_http import serve_http
from memory_plugins._mcp.server import serve

__all__ = ["serve", "serve_http"]
