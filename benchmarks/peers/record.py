def lookup(n: int) -> str:
    """Fetch a record.

    Args:
        n: Its number.
    """
    return f"{n} " + "x" * 2000
