"""The service that a team shares: REST API, dashboard, job queue and their processes."""
