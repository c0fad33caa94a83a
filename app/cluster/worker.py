"""The worker's side: an activity that delivers a mailbox, and beats while it does."""

import asyncio
import logging
from collections.abc import Callable
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from app.cluster.dispatch import Order, RunWorkflow, connect
from app.config import Settings
from app.exceptions import ConfigError, OpenManusError
from app.runs.delivery import Courier
from app.runs.mailbox import Mailbox

BEAT_SECONDS = 1
STOPPED = "This worker is stopping, or was silent for too long."
log = logging.getLogger(__name__)


async def work(settings: Settings, on_ready: Callable[[], None]) -> None:
    """Until it is cancelled. Its runs then go to the other workers at once."""
    courier = Courier(settings)

    @activity.defn
    async def deliver(order: Order) -> None:
        mailbox = Mailbox(settings.home, order.run_id, order.opened)
        beating = asyncio.create_task(_beat())
        try:
            if not mailbox.folder.parent.is_dir():
                raise ConfigError(f"{settings.home} is not the server's OPENMANUS_HOME.")
            await courier.deliver(mailbox, activity.info().attempt)
        except (OpenManusError, asyncio.CancelledError) as error:
            cause = error.message if isinstance(error, OpenManusError) else STOPPED
            log.warning("Run %s is handed over: %s", order.run_id, cause)
            # Temporal tries it again. The SDK logs a benign error without a traceback.
            raise ApplicationError(cause, category=ApplicationErrorCategory.BENIGN) from None
        finally:
            beating.cancel()

    worker = Worker(
        await connect(settings.cluster),
        task_queue=settings.cluster.task_queue,
        workflows=[RunWorkflow],
        activities=[deliver],
        max_concurrent_activities=settings.server.max_running,
        max_cached_workflows=0,  # so that no workflow waits for the worker that it began on
        max_heartbeat_throttle_interval=timedelta(seconds=BEAT_SECONDS),
    )
    try:
        async with worker:
            on_ready()
            await asyncio.Event().wait()
    finally:
        await courier.close()


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(BEAT_SECONDS)
