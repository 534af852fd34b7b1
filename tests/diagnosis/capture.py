#!/usr/bin/env python3
"""Play scenes on the cluster that kubectl reaches, and keep what it says about them in `captured/`.

Usage: capture.py [SCENE...]             those of scenes.py; default: all
       capture.py programs/CASE...       cases of tests/cases/programs, side by side
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scenes import HUB_CRD, NAMESPACE_LABELS, SCENES, Json, named

HERE = Path(__file__).resolve().parent
SCENE_KINDS = "node,deploy,rs,job,pod,svc,pvc,secret,sa,quota,limits,role,rolebinding,event,hubs.scenes.example.org"
PROGRAM_KINDS = "node,deploy,sts,rs,job,pod,svc,pv,pvc,secret,configmap,event"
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
HEALTHY_START_SECONDS = (20, 40)  # A healthy install is caught on its way.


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
        words = ("logs", "-n", namespace, name, "-c", status["name"], "--tail", "400")
        if "waiting" not in status["state"]:
            logs[f"{name}/{status['name']}"] = kubectl(*words, check=False)
        if status["lastState"]:
            logs[f"{name}/{status['name']}/previous"] = kubectl(*words, "--previous", check=False)
    return logs


def memory_kills(pod: Json) -> list[str]:
    """The pod's lines of the kubelet's counter."""
    if not any(container["resources"].get("limits") for container in pod["spec"]["containers"]):
        return []
    metrics = kubectl("get", "--raw", f"/api/v1/nodes/{pod['spec']['nodeName']}/proxy/metrics/cadvisor")
    return re.findall(rf'^container_oom_events_total.*pod="{pod["metadata"]["name"]}".*', metrics, re.M)


def answers_port_forward(pod: Json, port: int) -> bool:
    words = ["kubectl", "port-forward", "-n", pod["metadata"]["namespace"], pod["metadata"]["name"], f":{port}"]
    with subprocess.Popen(words, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as forward:
        try:
            local = re.search(r":(\d+) ->", forward.stdout.readline() if forward.stdout else "")
            if not local:
                return False
            with socket.create_connection(("127.0.0.1", int(local[1])), timeout=4) as connection:
                return connection.recv(1) != b""
        except TimeoutError:
            return True
        except OSError:
            return False
        finally:
            forward.kill()


def open_ports(pod: Json) -> list[str]:
    """Those of the ports that the spec names where a port-forward is answered, as `pod:port`."""
    if not any("running" in status["state"] for status in pod["status"].get("containerStatuses", [])):
        return []
    ports = set(re.findall(r'"(?:port|containerPort)": (\d+)', json.dumps(pod["spec"])))
    return [f"{pod['metadata']['name']}:{port}" for port in sorted(ports) if answers_port_forward(pod, int(port))]


def is_evidence(item: Json, namespace: str) -> bool:
    if item["kind"] == "PersistentVolume":
        return bool(item["spec"].get("claimRef", {}).get("namespace") == namespace)
    is_routine_event = item["kind"] == "Event" and item["type"] != "Warning"
    return not is_routine_event and bool(item["metadata"]["name"] != "kube-root-ca.crt")


def save(name: str, namespace: str, kinds: str) -> None:
    seen = trimmed(json.loads(kubectl("get", kinds, "-n", namespace, "-o", "json"))["items"])
    kept = [item for item in seen if is_evidence(item, namespace)]
    for item in kept:
        if item.get("type") == "kubernetes.io/tls":  # No private key is committed, however worthless.
            item["data"] = dict.fromkeys(item["data"], "")
    pods = [item for item in kept if item["kind"] == "Pod" and "nodeName" in item["spec"]]
    measured = {
        "now": datetime.now(UTC).isoformat(timespec="seconds"),
        "logs": {key: log for pod in pods for key, log in logs_of(pod).items()},
        "metrics": "\n".join(line for pod in pods for line in memory_kills(pod)),
        "openPorts": [port for pod in pods for port in open_ports(pod)],
    }
    lines = ",\n".join(json.dumps(item, separators=(",", ":")) for item in kept)
    (HERE / "captured" / f"{name}.json").write_text(f'{json.dumps(measured)[:-1]},"objects":[\n{lines}\n]}}\n')


def play_scenes(names: list[str]) -> None:
    scenes = {f"scene-{name}": name for name in names}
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
        for namespace, name in scenes.items():
            save(name, namespace, SCENE_KINDS)
    finally:
        kubectl("delete", "namespace", "--wait=false", "--ignore-not-found", *scenes)
        kubectl("delete", "crd", "--wait=false", HUB_CRD["metadata"]["name"])


def set_the_scene(name: str, namespace: str) -> None:
    """Runs the case's `before` script, with its namespace as kubectl's default."""
    case = tomllib.loads((HERE.parent / "cases" / name / "case.toml").read_text())
    with tempfile.TemporaryDirectory() as folder:
        kubeconfig = Path(folder) / "kubeconfig"
        kubeconfig.write_text(kubectl("config", "view", "--flatten"))
        script = f'kubectl config set-context --current --namespace "$NAMESPACE"\n{case.get("before", "")}'
        env = os.environ | {"KUBECONFIG": str(kubeconfig), "NAMESPACE": namespace}
        subprocess.run(["bash", "-ec", script], cwd=folder, env=env, check=True)


def play_program(name: str) -> None:
    namespace, stack = Path(name).name, str(HERE.parent / "cases" / name / "stack.yaml")
    moments = {name: PLAY_SECONDS}
    if namespace.startswith("ok-"):
        moments = {f"{name}-at-{seconds}s": seconds for seconds in HEALTHY_START_SECONDS}
    kubectl("create", "namespace", namespace)
    try:
        set_the_scene(name, namespace)
        kubectl("create", "-n", namespace, "-f", stack)
        began = time.monotonic()
        for capture, seconds in moments.items():
            time.sleep(max(0, began + seconds - time.monotonic()))
            save(capture, namespace, PROGRAM_KINDS)
    finally:
        kubectl("delete", "-n", namespace, "-f", stack, "--wait=false", check=False)
        kubectl("delete", "namespace", "--wait=false", namespace)


def main() -> None:
    names = sys.argv[1:] or list(SCENES)
    if scenes := [name for name in names if name in SCENES]:
        play_scenes(scenes)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(play_program, [name for name in names if name not in SCENES]))


if __name__ == "__main__":
    main()
