"""In CI the examples are few and always the same. `nox -s fuzz` makes them many and new."""

import os

from hypothesis import HealthCheck, settings

_shared = {"deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=25, derandomize=True, database=None, **_shared)
settings.register_profile("long", max_examples=1500, report_multiple_bugs=False, **_shared)
IS_LONG = os.environ.get("FUZZ_PROFILE") == "long"
fuzzing = settings.get_profile("long" if IS_LONG else "quick")
