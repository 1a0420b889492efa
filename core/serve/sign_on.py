"""Who a bearer token stands for."""

import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import jwt

from pegboard.core.errors import ConfigError
from pegboard.core.events import Emit
from pegboard.core.files import locked, write_atomically
from pegboard.core.serve.errors import RequestError
from pegboard.core.serve.provider_keys import ProviderKeys, is_safe
from pegboard.core.serve_settings import SignOnSettings
from pegboard.core.text import well_formed

_ALGORITHMS = [*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"]
_CLOCK_SKEW_SECONDS = 5


class Caller(NamedTuple):
    name: str
    is_admin: bool


def own_token(path: Path, sign_on: SignOnSettings | None) -> str | None:
    """`PEGBOARD_TOKEN`, or else, where there is no sign-on, the one in `path`, made at the first start."""
    if (given := os.environ.get("PEGBOARD_TOKEN", "").strip()) or sign_on:
        return given or None
    with locked(path):
        if not (path.exists() and path.read_bytes().strip()):
            write_atomically(path, secrets.token_urlsafe(32).encode() + b"\n", private=True)
        return path.read_text(encoding="utf-8-sig", errors="replace").strip()


class SignOn:
    def __init__(self, token: str | None, settings: SignOnSettings | None, emit: Emit) -> None:
        if settings and not is_safe(settings.issuer):
            raise ConfigError("The sign-on's issuer must be an https:// URL.", "Correct [serve.oidc].")
        self._token = token
        self._settings = settings
        self._keys = ProviderKeys(settings.issuer if settings else "", emit)

    async def caller(self, authorization: str) -> Caller:
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise _unknown("Send a bearer token.")
        if self._token and hmac.compare_digest(token.encode(), self._token.encode(errors="replace")):
            return Caller("token", is_admin=True)
        if not self._settings:
            raise _unknown("The token is wrong.")
        claims = await self._claims(token, self._settings)
        held = _claim(claims, self._settings.admin_claim)
        values = held.split() if isinstance(held, str) else held if isinstance(held, list) else [held]
        is_admin = self._settings.admin_value in [held, *("true" if v is True else v for v in values)]
        known_as = claims.get("email") or claims.get("preferred_username")
        name = f"{known_as} ({claims['sub']})" if known_as else f"({claims['sub']})"
        return Caller(well_formed(name), is_admin)

    async def _claims(self, token: str, settings: SignOnSettings) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ALGORITHMS:
                raise jwt.InvalidAlgorithmError("It is not signed with a public key")
            for key in await self._keys.named(header.get("kid")):
                with suppress(jwt.InvalidSignatureError, jwt.InvalidKeyError, TypeError):  # another key's
                    return jwt.decode(
                        token,
                        key.key,
                        _ALGORITHMS,
                        audience=settings.audience,
                        issuer=settings.issuer,
                        leeway=_CLOCK_SKEW_SECONDS,
                        options={"require": ["exp", "iss", "aud", "sub"]},
                    )
            raise jwt.InvalidSignatureError("No key of the issuer has signed it")
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise _unknown(f"The token is refused: {str(error)[:200]}.") from error


def _claim(claims: Any, name: str) -> Any:
    """A claim's own name may hold dots, as a URL does."""
    if not isinstance(claims, dict):
        return None
    outer, dot, inner = name.partition(".")
    return claims.get(name) if name in claims or not dot else _claim(claims.get(outer), inner)


def _unknown(message: str) -> RequestError:
    return RequestError(401, message, headers={"WWW-Authenticate": 'Bearer realm="pegboard"'})
