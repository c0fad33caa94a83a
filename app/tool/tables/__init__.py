"""Reads tables as people save them. Everything here needs the `data` extra."""
