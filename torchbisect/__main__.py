"""`python -m torchbisect`."""

from torchbisect.cli.main import main

main()
