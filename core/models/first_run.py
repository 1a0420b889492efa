"""Whether a launch is the first, and what to offer in it. Cheap to import."""

from collections.abc import Collection

from pegboard.core.config import Config
from pegboard.core.errors import PegboardError
from pegboard.core.models.choice import chosen_entry, is_ready
from pegboard.core.models.registry import ChatEntry, registry
from pegboard.core.models.store import Slot


def needs_first_run(config: Config) -> bool:
    """The chat model would have to be downloaded, or nobody has chosen one or chatted here yet."""
    try:
        if not (entry := chosen_entry(config)):
            return False
        if not is_ready(entry, config):
            return not config.offline and Slot(config.folders.models, entry).state() != "damaged"
    except PegboardError:  # the chat reports it
        return False
    return not config.settings.model and not config.folders.chats.exists()


def smaller_model(
    megabytes: int, share: float, config: Config, refused: Collection[str] = ()
) -> ChatEntry | None:
    """The largest on offer that is at most `share` of a model's size, or else the smallest."""
    listed = registry(config)
    entries = [listed.chat[name] for name in listed.smaller if name not in refused]
    entries = [entry for entry in entries if not config.offline or is_ready(entry, config)]
    smaller = sorted((e for e in entries if e.megabytes < 0.9 * megabytes), key=lambda e: -e.megabytes)
    enough = [entry for entry in smaller if entry.megabytes <= share * megabytes]
    return next(iter(enough or smaller[-1:]), None)
