"""The part of the sandbox that runs in the supervisor. `runners/sandbox` makes its plan."""
