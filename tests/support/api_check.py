"""Requests that schemathesis makes from the service's own OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from tests.support.service import TOKEN

_CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_schema_conformance",
]


def check_api(service, *flags):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["--checks", ",".join(_CHECKS), "--seed", "1", *flags]
    command += ["--header", f"Authorization: Bearer {TOKEN}"]
    command += ["--exclude-path-regex", "/events$"]  # with no worker, they would never end
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
