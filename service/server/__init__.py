"""The `serve` and `worker` processes, and the web application that `serve` runs."""
