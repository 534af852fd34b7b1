"""The objects that are installed, and a writer of ordinary block YAML for them."""

import json
import secrets
from typing import Any

from api import Json

IMAGE = "registry.lab/busybox:1"


def named(api_version: str, kind: str, name: str, **fields: Any) -> Json:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}


def config_map(number: int) -> Json:
    data = {f"key-{key}": f"value {key} of page {number}, as long as a usual setting" for key in range(4)}
    return named("v1", "ConfigMap", f"page-{number}", data=data)


def secret(number: int, size: int = 32) -> Json:
    return named("v1", "Secret", f"login-{number}", stringData={"password": secrets.token_hex(size // 2)})


def deployment(name: str, *, gated: bool = False, requests: bool = False) -> Json:
    """A gated one stays unready, with no events, because its pod is never scheduled."""
    container: Json = {
        "name": "main",
        "image": IMAGE,
        "command": ["sleep", "3600"],
        "readinessProbe": {"exec": {"command": ["true"]}, "initialDelaySeconds": 2, "periodSeconds": 1},
    }
    if requests:
        container["resources"] = {"requests": {"cpu": "10m", "memory": "8Mi"}}
    pod: Json = {"containers": [container], "terminationGracePeriodSeconds": 0}
    if gated:
        pod["schedulingGates"] = [{"name": "example.org/held"}]
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return named("apps/v1", "Deployment", name, spec={"selector": {"matchLabels": {"app": name}}, "template": template})


def bystander(number: int, node: str) -> Json:
    container = {"name": "main", "image": IMAGE, "resources": {"requests": {"cpu": "1m", "memory": "1Mi"}}}
    spec = {"nodeName": node, "tolerations": [{"operator": "Exists"}], "containers": [container]}
    return named("v1", "Pod", f"bystander-{number}", spec=spec)


def block(item: Json, indent: str = "") -> str:
    return "".join(
        f"{indent}{key}:\n{block(value, indent + '  ')}"
        if isinstance(value, dict)
        else f"{indent}{key}: {json.dumps(value)}\n"
        for key, value in item.items()
    )


def to_yaml(items: list[Json]) -> str:
    return "".join(f"---\n{block(item)}" for item in items)
