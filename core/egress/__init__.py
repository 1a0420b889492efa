"""All outgoing HTTP of tools."""
