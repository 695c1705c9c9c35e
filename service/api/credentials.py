"""The three credentials: the token, a sign-in cookie, and the link that `serve` prints."""

import hashlib
import secrets
import time

from itsdangerous import TimestampSigner

COOKIE = "torchbisect"
COOKIE_SECONDS = 30 * 24 * 3600
_CODE_SECONDS = 3600


class Credentials:
    """A cookie is signed with the token but does not contain it. A new token voids all cookies."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._signer = TimestampSigner(token, salt=COOKIE, digest_method=hashlib.sha256)
        self._codes: dict[str, float] = {}

    def is_token(self, given: str) -> bool:
        return _same(given.strip(), self._token)

    def new_cookie(self) -> str:
        return self._signer.sign("signed-in").decode()

    def is_cookie(self, given: str) -> bool:
        return self._signer.validate(given.encode(errors="replace"), max_age=COOKIE_SECONDS)

    def new_code(self) -> str:
        """Return a sign-in code. It may end up in a log, so it works once and expires soon."""
        code = secrets.token_urlsafe(24)
        self._codes[code] = time.monotonic() + _CODE_SECONDS
        return code

    def redeem(self, given: str) -> bool:
        code = next((code for code in list(self._codes) if _same(given, code)), "")
        return self._codes.pop(code, 0) > time.monotonic()


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="surrogatepass"), secret.encode())
