"""Models that a server runs. A local model imports only `served` and `endpoint`, which are light."""
