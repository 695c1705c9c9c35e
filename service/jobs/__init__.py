"""Durable jobs on DBOS: what may be asked, who runs it, and the watch."""
