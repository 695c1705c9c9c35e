from tests.support.commands import cli
from tests.support.wheels import wheel


def test_progress_has_one_resolution_for_each_release_and_none_from_the_cache(index, script):
    paths = []
    for name in ("first", "second"):
        index.add(wheel(name, "1.0"))
        paths.append(script(name=f"needs_{name}", header=f'dependencies = ["{name}"]'))

    def resolutions():
        said = cli("matrix", *paths, "--torch", "2.7,2.8", "--fresh").stderr
        return [line for line in said.splitlines() if line.startswith("resolve dependencies")]

    assert resolutions() == [f"resolve dependencies for torch {v} ..." for v in ("2.7.1", "2.8.0")]
    assert resolutions() == []
