"""A source build in Docker, whose image installs ccache from the distribution's mirror."""

import pytest

from tests.engine.bisect.test_commit_rung import (  # noqa: F401 - the test and its fixtures
    find,
    release,
    repository,
    test_torch_is_built_from_source_with_its_submodules,
)

pytestmark = [pytest.mark.acceptance, pytest.mark.docker]
