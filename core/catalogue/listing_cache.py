"""The tool lists of MCP servers, kept so that a launch starts none of them."""

import contextlib
import time
from pathlib import Path

import msgspec

from pegboard.core.errors import StoreError
from pegboard.core.files import write_atomically
from pegboard.core.manifests.listings import VERSION, Listing
from pegboard.core.tools import Problem

SLOW_MINUTES = 10
_decoder = msgspec.json.Decoder(Listing)


class ListingCache:
    """By the digest of a server's config and scripts."""

    def __init__(self, folder: Path) -> None:
        self.troubles: dict[str, Problem] = {}  # of this run
        self._folder = folder
        self._held: dict[str, Listing] = {}

    def get(self, digest: str) -> Listing | None:
        if digest not in self._held:
            with contextlib.suppress(OSError, msgspec.DecodeError):  # the server is listed again
                listing = _decoder.decode((self._folder / f"{digest}.json").read_bytes())
                if listing.version == VERSION:
                    self._held[digest] = listing
        return self._held.get(digest)

    def was_slow(self, digest: str) -> bool:
        """Whether a command has lately waited for it in vain."""
        with contextlib.suppress(OSError):
            return time.time() - (self._folder / f"{digest}.slow").stat().st_mtime < SLOW_MINUTES * 60
        return False

    def mark_slow(self, digest: str) -> None:
        with contextlib.suppress(StoreError):
            write_atomically(self._folder / f"{digest}.slow", b"")

    def put(self, digest: str, listing: Listing) -> bool:
        """Says whether it is news."""
        if self._held.get(digest) == listing:
            return False
        self._held[digest] = listing
        with contextlib.suppress(StoreError):
            write_atomically(self._folder / f"{digest}.json", msgspec.json.encode(listing))
        return True
