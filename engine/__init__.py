"""The engine: it searches, judges and stores. It needs no server and no terminal."""
