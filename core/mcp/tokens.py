"""Where OAuth tokens are kept: in the system's keyring, or else in a file that only the user can read."""

import asyncio
import contextlib
from pathlib import Path

import keyring
from mcp.client.oauth import FileOAuthStore, InMemoryOAuthStore, StoreKey

from pegboard.core.files import locked

SERVICE = "pegboard-oauth-v1"


class TokenStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder / "oauth-v1"
        self._file = FileOAuthStore(self._folder, encryption_key=None)
        self._passing = InMemoryOAuthStore()  # what lasts only as long as a sign-in

    async def get(self, key: StoreKey, /) -> str | None:
        return await self._passing.get(key) or await self._lasting(key)

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        if ttl is not None or await self._passing.get(key):
            return await self._passing.compare_and_set(key, expected, value, ttl)
        return await asyncio.to_thread(self._swap_alone, key, expected, value)

    def _swap_alone(self, key: StoreKey, expected: str | None, value: str | None) -> bool:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._folder / "tokens"):
            return asyncio.run(self._swap(key, expected, value))

    async def _swap(self, key: StoreKey, expected: str | None, value: str | None) -> bool:
        if await self._lasting(key) != expected:
            return False
        with contextlib.suppress(Exception):  # there is no keyring, or the value is too long for it
            if value is not None:
                keyring.set_password(SERVICE, str(key), value)
                value = None
            else:
                keyring.delete_password(SERVICE, str(key))
        filed = await self._filed(key)
        return filed == value or await self._file.compare_and_set(key, filed, value, None)

    async def _lasting(self, key: StoreKey) -> str | None:
        if filed := await self._filed(key):
            return filed
        with contextlib.suppress(Exception):  # each system's keyring has errors of its own
            return await asyncio.to_thread(keyring.get_password, SERVICE, str(key))
        return None

    async def _filed(self, key: StoreKey) -> str | None:
        return await self._file.get(key) if self._folder.exists() else None
