"""Decoders for the protobuf messages in Temporal's tables.

The server publishes no Python classes for them, so each is declared here with only the fields that we read. The
numbers are those of its `persistence/v1` package; they cannot change, since every release must read older rows.
"""

from collections.abc import Callable
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

# Text is declared as bytes: the server stores what clients send, which need not be UTF-8.
_MESSAGES: dict[str, dict[str, tuple[int, str]]] = {
    "Time": {"seconds": (1, "int"), "nanos": (2, "int")},
    "Priority": {"key": (1, "int"), "fairness_key": (2, "bytes")},
    "Level": {"task_pass": (1, "int"), "task_id": (2, "int")},
    "Subqueue": {"priority": (1, "Priority"), "ack_level": (2, "int"), "fair_ack_level": (4, "Level")},
    "Queue": {
        "kind": (4, "int"),
        "ack_level": (5, "int"),
        "written": (7, "Time"),
        "subqueues": (9, "Subqueue[]"),
        "other_has_tasks": (10, "int"),
    },
    "Clock": {"shard": (1, "int")},
    "Task": {
        "namespace_id": (1, "bytes"),
        "workflow_id": (2, "bytes"),
        "run_id": (3, "bytes"),
        "event_id": (4, "int"),
        "created": (5, "Time"),
        "expires": (6, "Time"),
        "clock": (7, "Clock"),
        "stamp": (9, "int"),
        "priority": (10, "Priority"),
        "component": (11, "bytes"),
    },
    "TaskRow": {"task": (1, "Task")},
    "Component": {"namespace_id": (1, "bytes"), "workflow_id": (2, "bytes"), "run_id": (3, "bytes")},
    "Standalone": {"status": (8, "int")},
    "Named": {"name": (1, "bytes")},
    "Activity": {
        "scheduled": (4, "Time"),
        "started_event_id": (5, "int"),
        "started": (7, "Time"),
        "timeout": (12, "Time"),
        "attempt": (17, "int"),
        "queue": (18, "bytes"),
        "event_id": (30, "int"),
        "type": (34, "Named"),
        "stamp": (41, "int"),
        "paused": (42, "int"),
    },
    "History": {"bytes": (1, "int")},
    # From event_id on, these describe the pending workflow task, under the names that Activity uses.
    "Workflow": {
        "queue": (9, "bytes"),
        "type": (10, "bytes"),
        "updated": (21, "Time"),
        "history": (56, "History"),
        "event_id": (23, "int"),
        "started_event_id": (24, "int"),
        "attempt": (26, "int"),
        "scheduled": (28, "Time"),
        "stamp": (109, "int"),
    },
    "Cluster": {"name": (1, "bytes"), "shards": (2, "int"), "id": (3, "bytes"), "replicated": (9, "int")},
    "TypeSettings": {"config": (2, "bytes")},
    "SettingsEntry": {"task_type": (1, "int"), "settings": (2, "TypeSettings")},
    "UserData": {"per_type": (3, "SettingsEntry[]")},
}
_SCALARS = {"int": FieldDescriptorProto.TYPE_INT64, "bytes": FieldDescriptorProto.TYPE_BYTES}


def _declare() -> descriptor_pool.DescriptorPool:
    file = FileDescriptorProto(name="stored.proto", syntax="proto3")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for name, (number, kind) in fields.items():
            label = FieldDescriptorProto.LABEL_REPEATED if kind.endswith("[]") else FieldDescriptorProto.LABEL_OPTIONAL
            field = declared.field.add(name=name, number=number, label=label)
            if kind in _SCALARS:
                field.type = _SCALARS[kind]
            else:
                field.type, field.type_name = FieldDescriptorProto.TYPE_MESSAGE, kind.removesuffix("[]")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _declare()


def _decoder(message: str) -> Callable[[bytes], Any]:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(message)).FromString


queue = _decoder("Queue")
task_row = _decoder("TaskRow")
component = _decoder("Component")
standalone = _decoder("Standalone")
activity = _decoder("Activity")
workflow = _decoder("Workflow")
cluster = _decoder("Cluster")
user_data = _decoder("UserData")


def seconds(time: Any) -> float:
    """A timestamp or a duration."""
    return float(time.seconds + time.nanos / 1e9)


def text(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")
