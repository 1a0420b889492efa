"""The turn: offering tools, generating, running calls, keeping within the context."""
