"""Programs that run inside an environment: standard library only, Python 3.9 and later.

Nothing imports them. A runner copies or points to this folder and starts them as scripts.
"""
