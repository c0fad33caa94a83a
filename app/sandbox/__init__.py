"""One interface for running code and touching files, with several back ends."""
