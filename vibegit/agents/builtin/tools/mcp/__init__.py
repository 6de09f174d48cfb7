"""The tools of MCP servers. Only this package imports the SDK, which is an extra."""
