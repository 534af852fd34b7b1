"""Runs each tool on the cluster, and takes its time, memory and requests."""

import itertools
import json
import os
import platform
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from api import Api, Json, RigError
from link import Link
from stacks import named, to_yaml
from table import US

Command = list[str]
ROUNDS_STOP_AFTER = 20  # seconds


@dataclass
class Settings:
    binary: Path
    size: float
    rounds: int
    kube_prometheus: Path


@dataclass
class Cost:
    seconds: float
    mebibytes: float = 0
    requests: float = 0
    ended: float = 0
    cpu: float = 0


def median(costs: list[Cost]) -> Cost:
    columns = zip(*map(astuple, costs), strict=True)
    return Cost(*map(statistics.median, columns))


def until(what: str, holds: Callable[[], object], pause: float = 0.2) -> None:
    deadline = time.monotonic() + 240
    while not holds():
        if time.monotonic() > deadline:
            raise RigError(f"gave up waiting for {what}")
        time.sleep(pause)


class Rig:
    def __init__(self, settings: Settings, folder: Path) -> None:
        self.settings, self.folder, self.began = settings, folder, time.monotonic()
        self.numbers = itertools.count()
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "KUBECONFIG": os.environ["KUBECONFIG"]}
        # A child's own peak would include this process's, from before the exec.
        self.timer = shutil.which("time") or ""
        if not self.timer:
            raise SystemExit("Measuring memory takes GNU time: apt-get install time")
        kubeconfig = json.loads(self.output(["kubectl", "config", "view", "--raw", "-o", "json"]))
        self.api = Api(kubeconfig, folder)
        self.count_requests(kubeconfig)

    def count_requests(self, kubeconfig: Json) -> None:
        """The tools act as one account, whose own flow schema the API server counts, and throttles as little as an
        administrator's."""
        account = {"name": "bench", "namespace": "default"}
        anything = {"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": True}
        rule = {
            "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
            "resourceRules": [anything],
            "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
        }
        schema = {"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "exempt"}, "rules": [rule]}
        self.api.apply([named("flowcontrol.apiserver.k8s.io/v1", "FlowSchema", "bench", spec=schema)])
        self.api.apply([named("v1", "ServiceAccount", "bench")], "default")
        grant = ["clusterrolebinding", "bench", "--clusterrole=cluster-admin", "--serviceaccount=default:bench"]
        self.output(["kubectl", "create", *grant])
        kubeconfig["users"][0]["user"] = {"token": self.output(["kubectl", "create", "token", "bench"]).strip()}
        (self.folder / "bench.conf").write_text(json.dumps(kubeconfig))
        self.env["KUBECONFIG"] = str(self.folder / "bench.conf")
        until("the API server to count requests", lambda: self.output(["kubectl", "api-resources"]) and self.requests())

    @contextmanager
    def at_a_distance(self, round_trip: float) -> Iterator[None]:
        """The tools reach the cluster through a link with this delay. The rig's own requests do not."""
        near = self.env["KUBECONFIG"]
        kubeconfig = json.loads(Path(near).read_text())
        cluster = kubeconfig["clusters"][0]["cluster"]
        server = urlsplit(cluster["server"])
        link = Link(server.hostname, server.port, round_trip)
        cluster.update({"server": f"https://127.0.0.1:{link.port}", "tls-server-name": server.hostname})
        (self.folder / "far.conf").write_text(json.dumps(kubeconfig))
        self.env["KUBECONFIG"] = str(self.folder / "far.conf")
        try:
            yield
        finally:
            self.env["KUBECONFIG"] = near

    def requests(self) -> float:
        counter = r'^apiserver_flowcontrol_dispatched_requests_total\{flow_schema="bench".*\} (\S+)$'
        return sum(map(float, re.findall(counter, self.api.text("/metrics"), re.M)))

    def sized(self, count: int) -> int:
        return max(1, round(count * self.settings.size))

    def has(self, program: str) -> bool:
        return shutil.which(program) is not None

    def installers(self) -> list[str]:
        return [US, "kubectl", "Helm", *(["kapp"] if self.has("kapp") else [])]

    def rounds(self) -> Iterator[int]:
        began = time.monotonic()
        return itertools.takewhile(lambda _: time.monotonic() - began < ROUNDS_STOP_AFTER, range(self.settings.rounds))

    def namespace(self) -> str:
        name = f"bench-{next(self.numbers)}"
        self.api.apply([named("v1", "Namespace", name)])
        until("the default account", lambda: self.api.get(f"/api/v1/namespaces/{name}/serviceaccounts")["items"])
        return name

    def write(self, items: list[Json]) -> Path:
        """One file for every tool: Helm finds it as the only template of a chart."""
        chart = self.folder / f"chart-{next(self.numbers)}"
        (chart / "templates").mkdir(parents=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: stack\nversion: 1.0.0\n")
        (chart / "templates" / "stack.yaml").write_text(to_yaml(items))
        return chart / "templates" / "stack.yaml"

    def hubwright(self, *words: str) -> Command:
        return [str(self.settings.binary), *words]

    def install(self, tool: str, stack: Path, namespace: str, *, wait: bool = True) -> Command:
        """`wait=False` spares the peers a wait for objects that need none; hubwright always runs whole."""
        chart = str(stack.parents[1])
        return {
            US: self.hubwright("install", str(stack), "--yes"),
            "kubectl": ["kubectl", "apply", "--server-side", "-f", str(stack)],
            "Helm": ["helm", "upgrade", "--install", "stack", chart, *(["--wait"] if wait else [])],
            "kapp": ["kapp", "deploy", "-a", "stack", "-f", str(stack), "--yes", f"--wait={str(wait).lower()}"],
        }[tool] + ["-n", namespace]

    def attempt(self, command: Command) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            command, env=self.env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )

    def output(self, command: Command) -> str:
        done = self.attempt(command)
        if done.returncode:
            raise RigError(f"{' '.join(command)} exited with {done.returncode}:\n{done.stderr[-3000:]}")
        return done.stdout

    def measure(self, *commands: Command) -> Cost:
        usage, requests, mebibytes, cpu = self.folder / "usage", self.requests(), 0.0, 0.0
        began = time.monotonic()
        for command in commands:
            self.output([self.timer, "-f", "%M %U %S", "-o", str(usage), *command])
            peak, user, system = map(float, usage.read_text().split())
            mebibytes, cpu = max(mebibytes, peak / 1024), cpu + user + system
        ended = time.monotonic()
        return Cost(ended - began, mebibytes, self.requests() - requests, ended, cpu)

    @contextmanager
    def running(self, command: Command, output: Path | None = None) -> Iterator[Callable[[], bool]]:
        """Yields a check that it is still running."""
        log = output or self.folder / "background.log"
        with log.open("w") as sink:
            process = subprocess.Popen(command, env=self.env, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink)

        def still_running() -> bool:
            if process.poll() is not None:
                raise RigError(f"{' '.join(command)} ended early:\n{log.read_text()[-3000:]}")
            return True

        try:
            yield still_running
        finally:
            process.terminate()
            process.wait()

    def versions(self) -> dict[str, Command]:
        known = {
            US: self.hubwright("version"),
            "kubectl": ["kubectl", "version", "--client"],
            "Helm": ["helm", "version", "--short"],
            "kapp": ["kapp", "version"],
        }
        return {tool: command for tool, command in known.items() if self.has(command[0])}

    def describe(self) -> str:
        commands = self.versions() | ({"clusteradm": ["clusteradm", "version"]} if self.has("clusteradm") else {})
        found = {tool: re.search(r"\d+\.\d+\.\d+", self.attempt(command).stdout) for tool, command in commands.items()}
        tools = ", ".join(f"{tool} {version[0]}" if version else tool for tool, version in found.items())
        model = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M)
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        return (
            f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()} and {memory:.0f} GiB,"
            f" shared with the cluster (Kubernetes {self.api.get('/version')['gitVersion']}). {tools}."
            f" The run took {time.monotonic() - self.began:.0f} s."
        )
