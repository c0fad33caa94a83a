"""Search engines behind one interface, the chain that falls back, and reading the results."""
