"""A general-purpose AI agent. Start reading at `app.agent.base`."""
