"""A pizza shop that prints the order in which Temporal hands out its work.

Nothing here limits or reorders anything: the queue's settings in cluster.yaml do. Run it with `./task pizza`.
"""

import asyncio
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client, WorkflowHandle
from temporalio.common import Priority
from temporalio.envconfig import ClientConfig
from temporalio.worker import Worker

COUNTER, KITCHEN = "take-order", "make-pizza"


@workflow.defn
class Order:
    @workflow.run
    async def run(self, label: str) -> None:
        # The activity inherits the workflow's priority and fairness key.
        await workflow.execute_activity("bake", label, task_queue=KITCHEN, start_to_close_timeout=timedelta(seconds=10))


class Chef:
    def __init__(self) -> None:
        self.first_pizza: float | None = None

    @activity.defn
    async def bake(self, label: str) -> None:
        self.first_pizza = self.first_pizza or time.monotonic()
        print(f"  {time.monotonic() - self.first_pizza:4.1f} s  {label}", flush=True)


async def place(client: Client, label: str, priority: Priority) -> WorkflowHandle[Order, None]:
    return await client.start_workflow(
        Order.run, label, id=f"order-{uuid.uuid4()}", task_queue=COUNTER, priority=priority
    )


async def main() -> None:
    client = await Client.connect(**ClientConfig.load_client_connect_config())
    scenes = {
        "One chef makes one pizza a second. Five orders arrive at once:": [
            (f"order {number}", Priority()) for number in range(1, 6)
        ],
        "Ten regular orders fill the queue, and then two VIPs order:": [
            *((f"regular {number}", Priority()) for number in range(1, 11)),
            *((f"VIP {number}", Priority(priority_key=1)) for number in range(1, 3)),
        ],
        "Alice orders ten pizzas, and then Bob orders one:": [
            *((f"Alice {number}", Priority(fairness_key="alice")) for number in range(1, 11)),
            ("Bob 1", Priority(fairness_key="bob")),
        ],
    }
    chef = Chef()
    counter = Worker(client, task_queue=COUNTER, workflows=[Order])
    kitchen = Worker(client, task_queue=KITCHEN, activities=[chef.bake], max_concurrent_activities=1)
    async with counter, kitchen:
        for title, orders in scenes.items():
            print(f"\n{title}", flush=True)
            chef.first_pizza = None
            for order in [await place(client, label, priority) for label, priority in orders]:
                await order.result()


if __name__ == "__main__":
    asyncio.run(main())
