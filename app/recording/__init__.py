"""What is kept of a run while it goes: masked events, a summary, and snapshots of its files."""
