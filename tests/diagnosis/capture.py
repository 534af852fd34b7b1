#!/usr/bin/env python3
"""Play scenes on the cluster that kubectl reaches, and keep what it says about them in `captured/`.

Usage: capture.py [SCENE...]
"""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scenes import HUB_CRD, NAMESPACE_LABELS, SCENES, Json, named

KINDS = "deploy,rs,job,pod,svc,pvc,secret,sa,quota,limits,role,rolebinding,event,hubs.scenes.example.org"
UNREAD = {
    "managedFields",
    "resourceVersion",
    "kubectl.kubernetes.io/last-applied-configuration",
    "images",
    "tolerations",
    "lastProbeTime",
    "hostIPs",
    "podIPs",
    "imageID",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "features",
    "machineID",
    "systemUUID",
    "bootID",
    "kernelVersion",
    "runtimeHandlers",
    "reportingInstance",
    "source",
    "dnsPolicy",
}
PLAY_SECONDS = 60


def kubectl(*words: str, send: list[Json] | None = None, check: bool = True) -> str:
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": send}) if send else None
    return subprocess.run(["kubectl", *words], input=text, text=True, stdout=subprocess.PIPE, check=check).stdout


def trimmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: trimmed(item) for key, item in value.items() if key not in UNREAD and item is not None}
    if isinstance(value, list):
        return [
            trimmed(item)
            for item in value
            if not (isinstance(item, dict) and "kube-api-access" in item.get("name", ""))
        ]
    return value


def logs_of(pod: Json) -> dict[str, str]:
    name, namespace = pod["metadata"]["name"], pod["metadata"]["namespace"]
    statuses = pod["status"].get("initContainerStatuses", []) + pod["status"].get("containerStatuses", [])
    logs = {}
    for status in statuses:
        words = ("logs", "-n", namespace, name, "-c", status["name"], "--tail", "20")
        if "waiting" not in status["state"]:
            logs[f"{name}/{status['name']}"] = kubectl(*words, check=False)
        if status["lastState"]:
            logs[f"{name}/{status['name']}/previous"] = kubectl(*words, "--previous", check=False)
    return logs


def main() -> None:
    scenes = {f"scene-{name}": name for name in sys.argv[1:] or SCENES}
    objects = []
    for namespace, name in scenes.items():
        objects.append(named("Namespace", namespace))
        objects[-1]["metadata"]["labels"] = NAMESPACE_LABELS.get(name, {})
        objects += [item | {"metadata": item["metadata"] | {"namespace": namespace}} for item in SCENES[name]]
    kubectl("create", "-f", "-", send=[HUB_CRD])
    try:
        kubectl("wait", "--for", "condition=Established", "crd", HUB_CRD["metadata"]["name"])
        kubectl("create", "-f", "-", send=objects)
        time.sleep(PLAY_SECONDS)
        seen = trimmed(json.loads(kubectl("get", f"node,{KINDS}", "-A", "-o", "json"))["items"])
        now = datetime.now(UTC).isoformat(timespec="seconds")
        for namespace, name in scenes.items():
            kept = [item for item in seen if item["metadata"].get("namespace", namespace) == namespace]
            kept = [item for item in kept if item["kind"] != "Event" or item["type"] == "Warning"]
            logs = {key: log for item in kept if item["kind"] == "Pod" for key, log in logs_of(item).items()}
            lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in kept)
            text = f'{{"now":"{now}","logs":{json.dumps(logs)},"objects":[\n{lines}\n]}}\n'
            (Path(__file__).parent / "captured" / f"{name}.json").write_text(text)
    finally:
        kubectl("delete", "namespace", "--wait=false", "--ignore-not-found", *scenes)
        kubectl("delete", "crd", "--wait=false", HUB_CRD["metadata"]["name"])


if __name__ == "__main__":
    main()
