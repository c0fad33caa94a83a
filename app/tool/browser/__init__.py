"""What is behind `browser_use`.

A run has one `Chromium`, an agent has one `Session` in it, and a session has `Tab`s. The files in
`scripts/` run inside each page: they see it, and keep each index bound to its node.
"""
