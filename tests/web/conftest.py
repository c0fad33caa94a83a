from tests.rigs.page import chromium, page  # noqa: F401
