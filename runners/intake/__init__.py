"""From a report, a notebook or a transcript to a repro. Nothing here runs or installs anything."""
