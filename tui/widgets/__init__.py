"""Widgets, which only show events."""
