"""Connections to MCP servers. The SDK is slow to import, so only a server that starts loads it."""
