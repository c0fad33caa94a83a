"""Everyday file, data, text and arithmetic tasks with checks. Run `python -m benchmarks.tasks`."""
