"""The built-in model: llama.cpp's server in a child process."""

from app.llm.local.server import LocalModel, serve

__all__ = ["LocalModel", "serve"]
