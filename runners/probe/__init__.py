"""Programs that run inside an environment: standard library only, Python 3.9 and later.

The rest of torchbisect never imports them: a runner copies or points to this folder.
"""
