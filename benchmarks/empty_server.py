"""The least that a server on the same SDK can be, as the floor for start-up and for a call.

It serves stdio or, with `--http`, a free port of loopback.
"""

import sys

import anyio
import mcp_types as types
from mcp.server import Server
from mcp.server.stdio import stdio_server


async def list_tools(request, params):
    return types.ListToolsResult(tools=[types.Tool(name="nothing", input_schema={"type": "object"})])


async def call_tool(request, params):
    return types.CallToolResult(content=[types.TextContent(text="")])


async def serve_http():
    import socket

    import uvicorn
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

    server = Server("empty", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda name: None)
    server.middleware.clear()
    transport = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    config = uvicorn.Config(transport.handle_request, interface="asgi3", lifespan="off", http="h11", log_level="error")
    # Without this protocol number, asyncio would leave Nagle's algorithm on.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(socket.SOMAXCONN)
        print(f"Serving at http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
        async with transport.run():
            await uvicorn.Server(config).serve([listener])


async def serve_stdio():
    server = Server("empty", on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


anyio.run(serve_http if "--http" in sys.argv else serve_stdio)
