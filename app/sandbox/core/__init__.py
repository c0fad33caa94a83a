"""Containers for programs that use one directly, without an agent."""
