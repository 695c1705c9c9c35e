"""Read which versions an environment had, from the files in which people keep that."""
