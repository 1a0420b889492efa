"""Reading plugin manifests."""
