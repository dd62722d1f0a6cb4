"""Exact rewrites of ops that a runtime lacks. Each target picks its own."""
