"""What runs inside every sandbox: standard library only, Python 3.8 or newer.

The host sends these sources through the worker's standard input, so a back end needs nothing but
a Python and a pipe. Imports are few on purpose: each one is resident for the whole run.
"""
