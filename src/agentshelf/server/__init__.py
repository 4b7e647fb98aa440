"""The MCP server. This is the only package that imports the SDK."""
