"""The interface that every runner implements, and what the runners share."""
