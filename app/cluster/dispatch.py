"""The server's side: one workflow for each mailbox. Only the mailbox's name goes to Temporal."""

import asyncio
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy, WorkflowIDConflictPolicy

from app.config.server import ClusterSettings
from app.exceptions import ConfigError
from app.runs.mailbox import Mailbox


@dataclass
class Order:
    run_id: str
    opened: int
    heartbeat_timeout: float


@workflow.defn(name="openmanus-run", sandboxed=False)
class RunWorkflow:
    @workflow.run
    async def run(self, order: Order) -> None:
        await workflow.execute_activity(
            "deliver",
            order,
            start_to_close_timeout=timedelta(days=365),  # a run has its own limits
            heartbeat_timeout=timedelta(seconds=order.heartbeat_timeout),
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=15)),
        )


async def connect(settings: ClusterSettings) -> Client:
    try:
        return await Client.connect(
            settings.address or "",
            namespace=settings.namespace,
            api_key=settings.api_key,
            tls=settings.tls or bool(settings.api_key),
        )
    except (RuntimeError, ValueError) as error:
        raise ConfigError(f"Cannot reach Temporal at {settings.address}: {error}") from None


class Cluster:
    """It connects on first use, so that the server accepts work while Temporal is down."""

    def __init__(self, settings: ClusterSettings) -> None:
        self._settings = settings
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def deliver(self, mailbox: Mailbox) -> None:
        """After a restart of the server, this joins the workflow that is already there."""
        async with self._connecting:
            self._client = self._client or await connect(self._settings)
        await self._client.execute_workflow(
            RunWorkflow.run,
            Order(mailbox.run_id, mailbox.opened, self._settings.heartbeat_timeout),
            id=mailbox.folder.name,
            task_queue=self._settings.task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )

    async def close(self) -> None:
        """The workers go on without us."""
