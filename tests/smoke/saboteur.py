"""Breaks one thing between the checks and a healthy server, as a faulty cluster would."""

from dataclasses import dataclass

from temporalio import client, worker


def _keep(value):
    return value


@dataclass
class Saboteur(client.Interceptor, worker.Interceptor):
    """`calls` and `commands` map an intercepted method to a hook `(input, proceed)`, for clients and for workflows."""

    calls: dict | None = None
    commands: dict | None = None
    activity_result: object = _keep
    workflow_result: object = _keep

    def intercept_client(self, next):
        return _overriding(client.OutboundInterceptor, self.calls)(next)

    def intercept_activity(self, next):
        change = self.activity_result

        class Inbound(worker.ActivityInboundInterceptor):
            async def execute_activity(self, input):
                return change(await self.next.execute_activity(input))

        return Inbound(next)

    def workflow_interceptor_class(self, input):
        change, outbound = self.workflow_result, _overriding(worker.WorkflowOutboundInterceptor, self.commands)

        class Inbound(worker.WorkflowInboundInterceptor):
            def init(self, next):
                self.next.init(outbound(next))

            async def execute_workflow(self, input):
                return change(await self.next.execute_workflow(input))

        return Inbound


def _overriding(base, hooks):
    def method(name, hook):
        return lambda self, input: hook(input, getattr(self.next, name))

    return type(base.__name__, (base,), {name: method(name, hook) for name, hook in (hooks or {}).items()})


def setting(**fields):
    """A hook that changes the request's fields."""

    def hook(input, proceed):
        for name, value in fields.items():
            assert hasattr(input, name), name
            setattr(input, name, value)
        return proceed(input)

    return hook


async def dropping(input, proceed):
    """A hook that loses the request."""
