"""The REST API: a thin front over `service.jobs.desk` and the store."""
