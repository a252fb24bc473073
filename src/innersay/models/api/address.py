"""A server's address as the user gave it, and the secrets in it."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import SplitResult, parse_qsl, quote, quote_plus, unquote, urlsplit

from innersay.common.errors import InputError

# No message quotes the address, since a password in a malformed one cannot be told from the rest.
EXAMPLE = "http://127.0.0.1:8000/v1"
BAD_URL = f"The base URL is no web address. Write it as in {EXAMPLE}."
ESCAPES = "In a password or a key, write / as %2F, ? as %3F and # as %23."
HIDDEN = "[key]"


def checked_url(base_url: str) -> SplitResult:
    """Returns the parts of a base URL, and refuses one that no request could be sent to.

    Args:
        base_url: As the user gave it.
    """
    try:
        url = urlsplit(base_url)
    except ValueError:
        raise InputError(BAD_URL) from None
    if url.scheme not in ("http", "https") or not url.hostname:
        raise InputError(BAD_URL)
    if not _has_possible_port(url):
        raise InputError(f"The base URL's port is no number from 1 to 65535. Write it as in {EXAMPLE}. {ESCAPES}")
    if url.fragment:
        raise InputError(f"The base URL has a #, and what follows that is never sent. Remove it. {ESCAPES}")
    return url


def _has_possible_port(url: SplitResult) -> bool:
    try:
        return url.port != 0
    except ValueError:
        return False


@dataclass(frozen=True)
class Secrets:
    """What must never be shown or stored, in each spelling in which a server may echo it.

    Attributes:
        spellings: The longest come first, so that none is left half hidden.
    """

    spellings: tuple[str, ...]

    @staticmethod
    def of(key: str, url: SplitResult) -> "Secrets":
        """Returns the key with the address's user name, password and query.

        Args:
            key: The API key, or "".
            url: From `checked_url`.
        """
        secrets = [key, *_credentials(url), *_query_parts(url)]
        spellings = {spelling for secret in secrets if secret for spelling in _spellings(secret)}
        return Secrets(tuple(sorted(spellings, key=len, reverse=True)))

    def out_of_reply(self, text: str) -> str:
        """Returns a model's text without the secrets. One that could be an ordinary word or number stays.

        Args:
            text: What the model wrote.
        """
        for spelling in filter(_is_distinctive, self.spellings):
            text = text.replace(spelling, HIDDEN)
        return text

    def out_of_error(self, text: str) -> str:
        """Returns a server's words without any of the secrets, however short.

        Args:
            text: What the server said.
        """
        text = self.out_of_reply(text)
        for spelling in self.spellings:
            text = re.sub(rf"(?<![^\W_]){re.escape(spelling)}(?![^\W_])", HIDDEN, text)
        return text


def _credentials(url: SplitResult) -> Iterable[str]:
    written, at, _ = url.netloc.rpartition("@")
    if not at:
        return []
    user, _, password = written.partition(":")
    header = base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
    return [written, user, password, unquote(user), unquote(password), header]


def _query_parts(url: SplitResult) -> Iterable[str]:
    pairs = url.query.split("&")
    written = [pair.partition("=")[2] for pair in pairs]
    meant = [value for _, value in parse_qsl(url.query)]
    return [*pairs, *written, *meant]


def _spellings(secret: str) -> set[str]:
    in_json = json.dumps(secret)[1:-1]
    return {secret, in_json, quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")}


def _is_distinctive(secret: str) -> bool:
    """A stand-in such as "anything" is not, and hiding it would change what the model said."""
    if secret.isalpha():
        return len(secret) >= 16
    return len(secret) >= 6
