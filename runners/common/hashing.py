"""Hash values to make keys and file names."""

import hashlib
import json


def content_hash(*parts: object) -> str:
    """Return a hash of JSON values. Stored results are looked up by it, so it must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]
