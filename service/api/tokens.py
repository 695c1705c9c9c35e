"""The service's token."""

import os
import secrets

from torchbisect.runners.common.errors import BadInputError
from torchbisect.runners.common.home import private_home
from torchbisect.runners.common.json_files import write_whole
from torchbisect.runners.common.locks import Locks
from torchbisect.runners.common.progress import Progress
from torchbisect.runners.common.settings import Settings


def load_token(settings: Settings) -> str:
    """Return the configured token, or else the home folder's, which is created on first use."""
    if settings.token:
        token, origin = settings.token.get_secret_value().strip(), "TORCHBISECT_TOKEN"
    else:
        path = settings.home / "token"
        with Locks(private_home(settings), Progress()).hold("token"):
            if not path.exists():
                # Readable only by its owner.
                write_whole(path, f"{secrets.token_urlsafe(32)}\n".encode())
        token, origin = os.fsdecode(path.read_bytes()).strip(), str(path)
    if not (token and token.isascii() and token.isprintable()):
        raise BadInputError(f"{origin} must hold a token of printable ASCII characters")
    return token
