"""The control API on loopback, a shop behind it, and an OpenID Connect provider."""

import json
import time
from contextlib import contextmanager

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.requests import Request
from starlette.responses import JSONResponse

from pegboard.core.config import Config
from pegboard.core.serve.app import make_app
from pegboard.core.serve_settings import ServeSettings, SignOnSettings
from support.servers import hosting

TOKEN = "let-me-in"


def answering(answer):
    """For `hosting`: an app that gives `answer(request, origin)` as JSON."""

    def make(origin):
        async def app(scope, receive, send):
            if scope["type"] == "http":
                await JSONResponse(answer(Request(scope), origin))(scope, receive, send)

        return app

    return make


def shop():
    return hosting(answering(lambda request, _: {"did": f"{request.method} {request.url.path}"}))


def manifest(origin="http://shop.invalid", description="List the orders of the shop.", **fields):
    tool = {
        "name": "orders",
        "description": description,
        "effect": "read",
        "http": {"url": f"{origin}/orders"},
    }
    return {"tools": [tool | fields]}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@contextmanager
def api(folder, **settings):
    """Gives a client with the server's own token."""
    folder.mkdir(exist_ok=True)
    app = make_app(Config.load(plugins=(folder,)), ServeSettings(**settings), TOKEN, lambda event: None)
    with (
        hosting(lambda _: app) as origin,
        httpx.Client(base_url=origin, headers=bearer(TOKEN), trust_env=False, timeout=120) as client,
    ):
        yield client


class Provider:
    def __init__(self):
        self.keys, self.issuer = {}, ""
        self.rotate()

    def rotate(self):
        self.keys = {f"key-{time.time_ns()}": rsa.generate_private_key(65537, 2048)}

    def __call__(self, request, origin):
        if request.url.path != "/keys":
            return {"issuer": origin, "jwks_uri": f"{origin}/keys"}
        public = jwt.algorithms.RSAAlgorithm.to_jwk
        return {
            "keys": [json.loads(public(key.public_key())) | {"kid": kid} for kid, key in self.keys.items()]
        }

    @property
    def settings(self):
        return SignOnSettings(self.issuer, "pegboard", "realm.roles", "boss")

    def token(self, *roles, signed_with=None, algorithm="RS256", **claims):
        ((kid, key),) = self.keys.items()
        usual = {"iss": self.issuer, "aud": "pegboard", "sub": "u1", "exp": time.time() + 600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        key = None if algorithm == "none" else signed_with or key
        return jwt.encode(claims | {"realm": {"roles": roles}}, key, algorithm, {"kid": kid})


@contextmanager
def provider():
    with hosting(answering(made := Provider())) as made.issuer:
        yield made
