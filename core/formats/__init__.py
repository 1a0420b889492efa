"""How each model family writes prompts and calls."""
