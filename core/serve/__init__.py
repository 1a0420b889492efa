"""The control API and the MCP gateway. Only `pegboard serve` imports this."""
