"""Runs on many machines. Queueing, heartbeats and failover are Temporal's."""
