"""The operator rung: find the one operator call that makes two builds differ.

`rung.py` is the entry. The part that runs beside torch is `probe/hook/torchbisect_operators`.
"""
