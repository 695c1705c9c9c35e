"""The ways to show that one holds the token: itself, a cookie, or the link that `serve` prints."""

import hashlib
import secrets
import time

from itsdangerous import TimestampSigner

COOKIE = "torchbisect"
COOKIE_SECONDS = 30 * 24 * 3600
_CODE_SECONDS = 3600


class Credentials:
    """A cookie is signed with the token and does not hold it. A new token ends every cookie."""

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
        """It may land in a log, so it works once, and not for long."""
        code = secrets.token_urlsafe(24)
        self._codes[code] = time.monotonic() + _CODE_SECONDS
        return code

    def redeem(self, given: str) -> bool:
        code = next((code for code in list(self._codes) if _same(given, code)), "")
        return self._codes.pop(code, 0) > time.monotonic()


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="surrogatepass"), secret.encode())
