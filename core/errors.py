"""The one exception tree. Library errors are mapped to it at the boundary."""


class PegboardError(Exception):
    """A failure that the user can act on: what went wrong, and the remedy."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class ConfigError(PegboardError):
    """The settings or an option cannot be used."""


class ModelError(PegboardError):
    """A model is missing, refused or damaged."""


class EngineError(PegboardError):
    """The model's process failed. The next request starts a new one."""


class StoreError(PegboardError):
    """Something stored on disk cannot be read or written."""
