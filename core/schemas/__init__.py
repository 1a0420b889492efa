"""JSON Schema: repairing it, resolving its references, reducing it for a model, and validating by it."""
