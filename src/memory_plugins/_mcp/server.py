"""The tools and the profile, translated for the official MCP SDK."""

import asyncio
from importlib.metadata import version
from typing import Any

from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from memory_plugins._api.adapters import AdapterOptions
from memory_plugins._chat import tools
from memory_plugins._types.errors import MemoryPluginsError

_PROFILE = types.Resource(
    uri="memory://profile",
    name="profile",
    title="What is known about the user",
    description="The user's standing requests and main facts.",
    mime_type="text/plain",
)
_INSTRUCTIONS = (
    "This is your long-term memory of one user, shared with their other assistants. Call "
    "get_profile when a conversation starts, and search_memory when they refer to the past."
)
_SAVING = " Call save_memory when they tell you something that will matter later."


def serve(options: AdapterOptions) -> None:
    """Answer on standard input and output until the client goes."""
    server = build(options)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    asyncio.run(run())


def build(options: AdapterOptions) -> Server[Any]:
    thread, read_only = options.thread(), options.read_only
    offered = {t.name: t for t in tools.offered(edit=True, read_only=read_only, profile=True)}

    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, offered.values())))

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := offered.get(call.name)):
            return _result(f"There is no such tool. Choose from: {', '.join(offered)}.", True)
        try:
            return _result(await asyncio.to_thread(tool.run, thread, (), call.arguments or {}))
        except (tools.ToolError, MemoryPluginsError) as error:
            return _result(str(error), True)

    async def list_resources(*_: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[_PROFILE])

    async def read_resource(
        _: object, read: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if read.uri != _PROFILE.uri:
            raise MCPError(types.INVALID_PARAMS, f"The only resource is {_PROFILE.uri}.")
        try:
            text = await asyncio.to_thread(tools.PROFILE.run, thread, (), {})
        except MemoryPluginsError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        contents = types.TextResourceContents(uri=read.uri, mime_type=_PROFILE.mime_type, text=text)
        return types.ReadResourceResult(contents=[contents])

    return Server(
        "memory-plugins",
        version=version("memory-plugins"),
        instructions=_INSTRUCTIONS + ("" if read_only else _SAVING),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_read_resource=read_resource,
    )


def _described(tool: tools.Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.name.replace("_", " ").capitalize(),
        description=tool.description,
        input_schema=tool.arguments.model_json_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=tool.effect == "reads",
            destructive_hint=tool.effect == "destroys",
            idempotent_hint=True,
            open_world_hint=False,
        ),
    )


def _result(text: str, is_error: bool = False) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
