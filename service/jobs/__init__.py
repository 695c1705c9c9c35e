"""Matrix runs and bisections as durable jobs, built on DBOS.

A job's workflow runs on the server. It queues tasks for the workers and waits for them. The watch
is a scheduled workflow that starts jobs when new builds of torch appear.
"""
