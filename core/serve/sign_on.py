"""Who a bearer token stands for."""

import asyncio
import hmac
import os
import secrets
import time
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import jwt

from pegboard.core.egress.client import trusted_authorities
from pegboard.core.egress.reach import is_local, origin_of
from pegboard.core.errors import ConfigError
from pegboard.core.files import locked, write_atomically
from pegboard.core.serve.errors import RequestError
from pegboard.core.serve_settings import SignOnSettings

KEYS_COOLDOWN_SECONDS = 1.0  # between requests to the provider, so that made-up tokens cannot flood it
_ALGORITHMS = [*(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)), "EdDSA"]
_CLOCK_SKEW_SECONDS = 5
_PROVIDER_SECONDS = 5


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
        return path.read_text(encoding="utf-8-sig").strip()


class SignOn:
    def __init__(self, token: str | None, settings: SignOnSettings | None) -> None:
        if settings and not _is_safe(settings.issuer):
            raise ConfigError("The sign-on's issuer must be an https:// URL.", "Correct [serve.oidc].")
        self._token = token
        self._settings = settings
        self._keys: jwt.PyJWKClient | None = None
        self._failed_at = 0.0

    async def caller(self, authorization: str) -> Caller:
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise _unknown("Send a bearer token.")
        if self._token and hmac.compare_digest(token.encode(), self._token.encode(errors="replace")):
            return Caller("token", is_admin=True)
        if not self._settings:
            raise _unknown("The token is wrong.")
        claims = await asyncio.to_thread(self._claims, token, self._settings)
        held = _claim(claims, self._settings.admin_claim)
        values = held.split() if isinstance(held, str) else held if isinstance(held, list) else [held]
        is_admin = self._settings.admin_value in [held, *("true" if v is True else v for v in values)]
        known_as = claims.get("email") or claims.get("preferred_username")
        return Caller(f"{known_as} ({claims['sub']})" if known_as else f"({claims['sub']})", is_admin)

    def _claims(self, token: str, settings: SignOnSettings) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            if header.get("alg") not in _ALGORITHMS:
                raise jwt.InvalidAlgorithmError("It is not signed with a public key")
            return jwt.decode(
                token,
                self._key(header.get("kid"), settings).key,
                _ALGORITHMS,
                audience=settings.audience,
                issuer=settings.issuer,
                leeway=_CLOCK_SKEW_SECONDS,
                options={"require": ["exp", "iss", "aud", "sub"]},
            )
        except (jwt.PyJWTError, TypeError, ValueError, RecursionError) as error:
            raise _unknown(f"The token is refused: {str(error)[:200]}.") from error

    def _key(self, key_id: str | None, settings: SignOnSettings) -> jwt.PyJWK:
        unavailable = RequestError(503, "The sign-on provider's keys cannot be had.", "Try again.")
        if time.monotonic() < self._failed_at + KEYS_COOLDOWN_SECONDS:
            raise unavailable
        try:
            self._keys = self._keys or _discover(settings.issuer)
            return self._keys.get_signing_key(key_id) if key_id else self._keys.get_signing_keys()[0]
        except (jwt.PyJWKClientConnectionError, httpx.HTTPError, ValueError, LookupError) as error:
            self._failed_at = time.monotonic()
            raise unavailable from error


def _discover(issuer: str) -> jwt.PyJWKClient:
    authorities = trusted_authorities()
    about = httpx.get(
        f"{issuer.rstrip('/')}/.well-known/openid-configuration",
        verify=authorities,
        trust_env=not is_local(origin_of(issuer)),
        timeout=_PROVIDER_SECONDS,
    )
    described = about.raise_for_status().json()
    if described["issuer"] != issuer or not _is_safe(described["jwks_uri"]):
        raise ValueError("The provider describes another issuer.")
    return jwt.PyJWKClient(
        described["jwks_uri"],
        timeout=_PROVIDER_SECONDS,
        ssl_context=authorities,
        cooldown_duration=KEYS_COOLDOWN_SECONDS,
    )


def _claim(claims: Any, name: str) -> Any:
    """A claim's own name may hold dots, as a URL does."""
    if not isinstance(claims, dict):
        return None
    outer, dot, inner = name.partition(".")
    return claims.get(name) if name in claims or not dot else _claim(claims.get(outer), inner)


def _is_safe(url: str) -> bool:
    origin = origin_of(url)
    return origin.startswith("https://") or is_local(origin)


def _unknown(message: str) -> RequestError:
    return RequestError(401, message, headers={"WWW-Authenticate": 'Bearer realm="pegboard"'})
