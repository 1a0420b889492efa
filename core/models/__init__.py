"""Listing, downloading and converting models."""
