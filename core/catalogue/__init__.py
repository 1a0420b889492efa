"""The live tools: scanning and watching folders, and what the user trusts."""
