"""Turns the arguments of `tf.distribute.Server` into the server's flags.

TensorFlow's objects are recognized by their attributes, so that it need not be imported.
"""

from __future__ import annotations

import base64
import dataclasses
import operator
from collections.abc import Iterable, Mapping
from typing import Any, Dict, List

Cluster = Dict[str, Dict[int, List[str]]]  # Addresses by job, task index and replica.

# The fields of a ConfigProto that change what a task does; docs/protocol.md says how.
_EFFECTIVE_FIELDS = {
    "allow_soft_placement",
    "cluster_def",
    "device_count",
    "device_filters",
    "experimental",
    "graph_options",
    "intra_op_parallelism_threads",
    "isolate_session_state",
    "log_device_placement",
    "operation_timeout_in_ms",
    "share_cluster_devices_in_session",
}
# With one of these the task would refuse every session.
_REFUSED_FIELDS = {"session_inter_op_thread_pool", "use_per_session_threads"}


@dataclasses.dataclass(frozen=True)
class Task:
    address: str
    flags: list[str]
    ineffective: list[str]  # The settings that were given but will change nothing.


def describe_task(
    definition: Any, job_name: str | None, task_index: int | None, protocol: str | None, config: Any
) -> Task:
    configs = [] if config is None else [config]
    ineffective: list[str] = []
    port = replica = 0
    if hasattr(definition, "default_session_config"):  # A ServerDef, which the arguments override.
        job_name = (definition.job_name or None) if job_name is None else job_name
        task_index = definition.task_index if task_index is None else task_index
        protocol = protocol or definition.protocol
        configs.insert(0, definition.default_session_config)
        # Older TensorFlows lack these fields.
        port, replica = getattr(definition, "port", 0), getattr(definition, "replica", 0)
        ineffective += _set_fields(definition) & {"cluster_device_filters"}
        definition = definition.cluster
    if protocol and protocol != "grpc":
        raise ValueError(f"tensord's only protocol is 'grpc', not {protocol!r}.")

    cluster = _read_cluster(definition)
    job = _choose("job_name", None if job_name is None else _text(job_name), cluster)
    index = None if task_index is None else operator.index(task_index)
    index = _choose("task_index", index, cluster[job])
    addresses = cluster[job][index]
    address = addresses[_choose("replica", replica, dict(enumerate(addresses)))]
    if port and not address.endswith(f":{port}"):
        raise ValueError(f"The task listens at its address, {address}, not on port {port}.")

    flags = [f"--cluster_spec={_cluster_spec(cluster)}", f"--job_name={job}", f"--task_id={index}"]
    flags.append(f"--replica={replica}")
    config_flags, ineffective_config = _read_configs(configs)
    return Task(address, flags + config_flags, sorted(ineffective + ineffective_config))


def allow_from_flags(entries: str | Iterable[object] | None) -> list[str]:
    if entries is None:
        return []
    # A network of the ipaddress module iterates over all its hosts.
    if isinstance(entries, str) or hasattr(entries, "prefixlen"):
        return [f"--allow_from={entries}"]
    return [f"--allow_from={entry}" for entry in entries]


def check_flags(flags: Iterable[str]) -> list[str]:
    checked = [flags] if isinstance(flags, str) else list(flags)
    for flag in checked:
        if not isinstance(flag, str) or not flag.startswith("--"):
            raise ValueError(f"A flag must be a string such as '--http_port=8080', not {flag!r}.")
    return checked


def _text(name: object, separators: str = ",|;@+") -> str:
    """A job's name or an address, which must not be taken for more of --cluster_spec."""
    text = name.decode() if isinstance(name, bytes) else name
    if not isinstance(text, str):
        raise TypeError(f"A job's name or a task's address must be a string, not {name!r}.")
    if any(separator in text for separator in separators):
        raise ValueError(f"{text!r} is neither a job's name nor an address as host:port.")
    return text


def _read_cluster(definition: Any) -> Cluster:
    """Leaves out the jobs that have no task."""
    if hasattr(definition, "as_cluster_def"):  # A ClusterSpec.
        definition = definition.as_cluster_def()
    if hasattr(definition, "job"):  # A ClusterDef.
        definition = {job.name: job.tasks for job in definition.job}
    if not isinstance(definition, Mapping):
        raise TypeError(
            "server_or_cluster_def must be a ClusterSpec, a ClusterDef, a ServerDef or a dict, "
            f"not {type(definition).__name__}."
        )
    cluster = {}
    for job, tasks in definition.items():
        if isinstance(tasks, (list, tuple)):
            tasks = dict(enumerate(tasks))
        if not isinstance(tasks, Mapping):
            raise TypeError(f"The tasks of job {job!r} must be a list or a dict, not {tasks!r}.")
        if tasks:
            cluster[_text(job)] = {
                int(index): _text(replicas, "|;@+").split(",") for index, replicas in tasks.items()
            }
    return cluster


def _choose(argument: str, given: Any, choices: Mapping[Any, object]) -> Any:
    if given is None and len(choices) == 1:
        return next(iter(choices))
    if given not in choices:
        raise ValueError(f"{argument} must be one of {sorted(choices)}, not {given!r}.")
    return given


def _cluster_spec(cluster: Cluster) -> str:
    return ",".join(
        job + "|" + ";".join(f"{index}@{'+'.join(each)}" for index, each in sorted(tasks.items()))
        for job, tasks in cluster.items()
    )


def _set_fields(message: Any) -> set[str]:
    return {field.name for field, _ in message.ListFields()}


def _read_configs(configs: list[Any]) -> tuple[list[str], list[str]]:
    """The flags for these ConfigProtos merged in order, and their ineffective settings."""
    fields: set[str] = set()
    devices: dict[str, int] = {}
    serialized = b""  # Messages are merged by joining their bytes.
    for config in configs:
        if not hasattr(config, "device_count"):
            raise TypeError(f"config must be a ConfigProto, not {type(config).__name__}.")
        fields |= _set_fields(config)
        devices.update(config.device_count)
        serialized += config.SerializeToString()
    refused = fields & _REFUSED_FIELDS
    if refused:
        raise ValueError(f"A distributed session cannot have {' or '.join(sorted(refused))}.")

    flags = [f"--cpu_devices={devices.pop('CPU', 1)}"]
    if serialized:
        flags.append(f"--session_config={base64.b64encode(serialized).decode()}")
    ineffective = [f"config.{field}" for field in fields - _EFFECTIVE_FIELDS]
    ineffective += [f"config.device_count[{kind!r}]" for kind, count in devices.items() if count]
    return flags, ineffective
