"""All that props up a small model: the assisted policy. Only `wiring` imports it."""
