"""Run a step against its source, and say which layers agree."""
