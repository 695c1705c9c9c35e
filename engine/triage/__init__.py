"""Match runs against what a report's author saw, and come to a verdict."""
