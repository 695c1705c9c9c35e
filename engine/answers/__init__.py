"""Answers for people: one document for each kind of answer, and its Markdown."""
