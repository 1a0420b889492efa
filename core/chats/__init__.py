"""Stored chats."""
