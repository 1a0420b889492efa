"""The failures that decide which model to try next."""

from pegboard.core.errors import ModelError


class RefusedError(ModelError):
    """The hub will not serve this model. It may serve another."""


class UnreachableError(ModelError):
    """Nothing can be downloaded now, so only a model that is already here will do."""
