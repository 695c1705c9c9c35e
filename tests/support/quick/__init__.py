"""Stand-ins for the two slow things below the executor: starting Python, and starting uv.

Tests get both, unless `choice.py` says otherwise. `template.py` forks each run from a process that
is already up, and `installer.py` resolves and installs plain wheels in the test's own process.
"""
