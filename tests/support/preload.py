"""Imported once by the process that `forked.py` forks commands from."""

import gc
import importlib
import pkgutil

import alembic.command
import alembic.config  # noqa: F401 - the store imports these two only for a new database
import sqlalchemy.dialects.postgresql
import sqlalchemy.dialects.sqlite
import sqlalchemy.orm

import torchbisect

for module in pkgutil.walk_packages(torchbisect.__path__, "torchbisect."):
    if ".runners.probe" not in module.name and "__main__" not in module.name:
        importlib.import_module(module.name)
sqlalchemy.orm.configure_mappers()
gc.freeze()  # or a collection in a child would copy every page
gc.set_threshold(20_000)
