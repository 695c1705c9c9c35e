"""The REST API: routes that check a request, and then call `service.jobs` or the store."""
