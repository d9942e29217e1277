"""One workflow as three releases of an application would define it. Each returns the path that it took."""

from temporalio import workflow

from temporal_smoke.workflows.basics import shout

NAME = "Order"


class _Gated:
    def __init__(self) -> None:
        self._open = False

    @workflow.signal
    def proceed(self) -> None:
        self._open = True

    async def _finish(self, path: str) -> str:
        await workflow.wait_condition(lambda: self._open)
        return path


@workflow.defn(name=NAME)
class Original(_Gated):
    @workflow.run
    async def run(self) -> str:
        await shout("old")
        return await self._finish("old")


@workflow.defn(name=NAME)
class Patched(_Gated):
    @workflow.run
    async def run(self) -> str:
        if workflow.patched("no-activity"):
            return await self._finish("new")
        await shout("old")
        return await self._finish("old")


@workflow.defn(name=NAME)
class Rewritten(_Gated):
    """Cannot take over a run of the original."""

    @workflow.run
    async def run(self) -> str:
        return await self._finish("new")
