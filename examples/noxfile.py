"""For a project's own noxfile. It calls the command, which is installed as an isolated tool."""

import nox


@nox.session(venv_backend="none")
def torch_matrix(session: nox.Session) -> None:
    """Run the tests on versions of torch: nox -s torch_matrix -- --torch nightly"""
    flags = session.posargs or ["--torch", "2.7,2.8,latest"]
    session.run("torchbisect", "matrix", *flags, "--project", ".", "--", "pytest", external=True)
