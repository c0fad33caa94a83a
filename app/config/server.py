"""The `[server]` and `[cluster]` tables."""

from pydantic import Field

from app.config.section import Section


class ServerSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    allowed_hosts: list[str] = Field(default_factory=list)
    """Names besides localhost by which clients reach the server."""
    token: str | None = Field(default=None, min_length=16, repr=False)
    """By default `OPENMANUS_TOKEN`, or else one that is generated and kept."""
    max_running: int = Field(default=8, gt=0)
    """In the server, or in each worker of a cluster."""
    max_queued: int = Field(default=200, ge=0)
    max_upload_mb: int = Field(default=200, gt=0)


class ClusterSettings(Section):
    address: str | None = None
    """Temporal's host and port. With it, `openmanus worker` processes execute the runs."""
    namespace: str = "default"
    task_queue: str = "openmanus"
    heartbeat_timeout: float = Field(default=30, ge=3)
    """Seconds of silence after which a worker's runs go to another."""
    tls: bool = False
    api_key: str | None = Field(default=None, repr=False)
