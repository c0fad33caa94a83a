"""Helpers for tests that talk to the scripted model server."""

from contextlib import asynccontextmanager

from app.config import LLMSettings
from app.events import current_listener
from app.llm import LLM
from app.schema import Message
from tests.rigs.model_server import ModelServer

PROTOCOLS = ["chat", "responses", "anthropic", "ollama"]
CLOUDS = {
    "azure": {"api_type": "azure", "model": "gpt-6-luna"},
    "azure-versioned": {"api_type": "azure", "api_version": "2024-08-01-preview"},
    "bedrock-claude": {"api_type": "aws", "model": "us.anthropic.claude-x", "api_key": "k" * 40},
    "bedrock-other": {"api_type": "aws", "api_key": "k" * 40},
}
PNG = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOLS = [
    {"type": "function", "function": {"name": "bash", "description": "", "parameters": SCHEMA}}
]
TASK = [Message.user_message("Count the files.")]


def settings_for(server, protocol="chat", **more):
    if protocol in CLOUDS:
        return LLMSettings(**server.settings(base_url=server.origin, **CLOUDS[protocol] | more))
    return LLMSettings(**server.settings(protocol, **more))


@asynccontextmanager
async def served(script, protocol="chat", server=None, **settings):
    """An `LLM` and its server. `server.events` collects what the LLM emits."""
    with ModelServer(script, **(server or {})) as running:
        running.events = []
        token = current_listener.set(running.events.append)
        try:
            async with LLM(llm_config=settings_for(running, protocol, **settings)) as llm:
                yield llm, running
        finally:
            current_listener.reset(token)


def notices(server):
    return [event.text for event in server.events if event.type == "notice"]


def answered(reply, result="done", image=None):
    """The reply's turn, and a result for each of its calls."""
    calls = reply.tool_calls or []
    return [
        reply.message,
        *(Message.tool_message(result, c.function.name, c.id, image) for c in calls),
    ]
