"""Names made from content."""

import hashlib
import json


def content_hash(*parts: object) -> str:
    """A stable hash of JSON values. Stored results are found by it, so it must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]
