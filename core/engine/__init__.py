"""The model, seen as conversations of messages."""
