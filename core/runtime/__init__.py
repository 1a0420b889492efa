"""Finding and running tools, with no model: permissions, MCP servers and the upkeep of the index."""
