"""The MCP front end: other programs use our tools and the agent."""
