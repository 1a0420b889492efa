"""An operation of an OpenAPI document, as a way to run a tool."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Place = Literal["path", "query", "header", "cookie", "field", "body"]  # a field is one part of the body
URLENCODED = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"


def is_json(media: str) -> bool:
    return media.partition(";")[0].strip().lower().endswith(("/json", "+json"))


class Slot(Struct, frozen=True, gc=False):
    """Where in the request one argument goes."""

    argument: str
    place: Place
    name: str
    style: str = "form"  # one of OpenAPI's, or tabDelimited, json or file
    explode: bool = True


class Credential(Struct, frozen=True):
    scheme: str
    text: str  # which holds ${VAR}
    kind: Literal["key", "bearer", "basic"] = "key"
    place: Place = "header"
    name: str = "Authorization"
    optional: bool = False


class Operation(Struct, frozen=True):
    """Variables expand in `base`, `headers` and a credential's `text`. All else is literal."""

    base: str  # the server's URL, which may hold ${VAR:-default}
    method: str
    path: str
    headers: dict[str, str] = {}  # the user's own, which may hold ${VAR}
    slots: tuple[Slot, ...] = ()
    security: tuple[tuple[Credential, ...], ...] = ()  # any one of these sets will do
    prefix: str = ""  # the path of a relative server, for a base that has none
    media: str = ""  # of the body
    needs_body: bool = False  # even where no argument fills it
    open_body: bool = False  # arguments that have no slot are fields too

    def overridden(self, base_url: str, credentials: dict[str, str], headers: dict[str, str]) -> "Operation":
        """With the user's own settings. `credentials` is keyed by security scheme, in any letter case."""
        texts = {scheme.lower(): text for scheme, text in credentials.items()}
        security = tuple(
            tuple(replace(each, text=texts.get(each.scheme.lower()) or each.text) for each in together)
            for together in self.security
        )
        return replace(self, base=base_url or self.base, headers=self.headers | headers, security=security)

    def describe(self) -> str:
        """The method, the URL and the variables that a call sends, unexpanded."""
        sent = [f"{name}: {text}" for name, text in self.headers.items()]
        sent += [f"{each.name}: {each.text}" for together in self.security for each in together]
        notes = "".join(f" [{note}]" for note in dict.fromkeys(sent))
        return f"{self.method} {self.base}{self.path}{notes}"
