"""Flows: several agents at work on one request."""
