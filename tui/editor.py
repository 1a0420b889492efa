"""Writing a draft in the user's editor."""

import click
from textual.app import App, SuspendNotSupported

from pegboard.core.errors import PegboardError


def edited(app: App[None], draft: str) -> str:
    """The draft as it was, if nothing is saved."""
    failure = "This terminal cannot be handed to an editor."
    try:
        with app.suspend():
            try:
                saved = click.edit(draft, extension=".md")
                return draft if saved is None else saved.rstrip("\n")
            except (
                click.ClickException,
                ValueError,
                OSError,
            ) as error:  # raised here, the app would not resume
                failure = f"The editor failed: {error}."
    except SuspendNotSupported:
        pass
    raise PegboardError(failure, "Your draft is unchanged. VISUAL or EDITOR names the editor.")
