"""Making a package and pushing it, beside skopeo and crane, against docker-registry on loopback."""

import gzip
import hashlib
import json
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from api import Json, RigError
from rig import Command, Cost, Rig, median, until
from stacks import named
from table import US, Row, compared

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
IMAGES = [f"app-{number}" for number in range(4)]
LAYER_MEGABYTES = [250, 150, 70, 30]  # of each image
SIGNED = "signed"


class Registry:
    def __init__(self, folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.host, self.storage = f"127.0.0.1:{self.port}", folder / "docker" / "registry" / "v2"
        self.log = folder.with_suffix(".log")

    def listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def uploads(self) -> int:
        return self.log.read_text().count('"POST ')

    def digests(self) -> dict[str, str]:
        """What the tag of each image names."""
        links = self.storage.glob("repositories/**/_manifests/tags/1/current/link")
        return {link.parents[4].name: link.read_text() for link in links}


@contextmanager
def registry(rig: Rig) -> Iterator[Registry]:
    folder = rig.folder / f"registry-{next(rig.numbers)}"
    server, config = Registry(folder), folder.with_suffix(".yaml")
    storage = {"filesystem": {"rootdirectory": str(folder)}}
    config.write_text(json.dumps({"version": "0.1", "http": {"addr": server.host}, "storage": storage}))
    try:
        with rig.running(["docker-registry", "serve", str(config)], server.log) as still_running:
            until("the registry", lambda: still_running() and server.listens())
            yield server
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def add_blob(layout: Path, media_type: str, content: bytes) -> Json:
    digest = hashlib.sha256(content).hexdigest()
    (layout / "blobs" / "sha256" / digest).write_bytes(content)
    return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": len(content)}


def add_image(rig: Rig, source: Registry, name: str) -> None:
    """Its layers are gzip already, so that no tool compresses them."""
    layout = rig.folder / "seed"
    (layout / "blobs" / "sha256").mkdir(parents=True)
    layers = [
        add_blob(layout, "application/vnd.oci.image.layer.v1.tar+gzip", gzip_of_noise(rig.sized(size * 10**6)))
        for size in LAYER_MEGABYTES
    ]
    rootfs = {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]}
    settings = json.dumps({"os": "linux", "architecture": "amd64", "rootfs": rootfs}).encode()
    config = add_blob(layout, "application/vnd.oci.image.config.v1+json", settings)
    manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers}
    index = {"schemaVersion": 2, "manifests": [add_blob(layout, MANIFEST, json.dumps(manifest).encode())]}
    (layout / "index.json").write_text(json.dumps(index))
    (layout / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    rig.output(skopeo(f"oci:{layout}", f"docker://{source.host}/{name}:1"))
    shutil.rmtree(layout)


def gzip_of_noise(size: int) -> bytes:
    return gzip.compress(os.urandom(size), compresslevel=0)


def skopeo(source: str, target: str) -> Command:
    flags = ["-q", "--preserve-digests", "--src-tls-verify=false", "--dest-tls-verify=false"]
    return ["skopeo", "--insecure-policy", "copy", *flags, source, target]


def pulling(rig: Rig, tool: str, source: Registry, out: Path) -> list[Command]:
    """The peers write folders, which is their fastest way, and take one image at a time."""
    if tool == "skopeo":
        return [skopeo(f"docker://{source.host}/{name}:1", f"oci:{out / name}") for name in IMAGES]
    if tool == "crane":
        return [["crane", "pull", "--format=oci", f"{source.host}/{name}:1", str(out / name)] for name in IMAGES]
    containers = [{"name": name, "image": f"{source.host}/{name}:1"} for name in IMAGES]
    stack = rig.write([named("v1", "Pod", "app", spec={"containers": containers})])
    return [rig.hubwright("package", "create", str(stack), "--to", str(out / "app.tar"), "--sign-key", "key")]


def pushing(rig: Rig, tool: str, out: Path, target: Registry) -> list[Command]:
    if tool == "skopeo":
        return [skopeo(f"oci:{out / name}", f"docker://{target.host}/{name}:1") for name in IMAGES]
    if tool == "crane":
        return [["crane", "push", str(out / name), f"{target.host}/{name}:1"] for name in IMAGES]
    key = ["--verify-key", "key.pub"] if tool == SIGNED else []
    return [rig.hubwright("package", "push", str(out / "app.tar"), "--image-registry", target.host, *key)]


def settled(rig: Rig, commands: list[Command]) -> Cost:
    """No tool is to wait for the disk to take what another wrote."""
    os.sync()
    return rig.measure(*commands)


def push(rig: Rig, tool: str, out: Path, source: Registry) -> tuple[Cost, int]:
    """Into an empty registry. Also returns how many uploads a second push by hubwright begins."""
    with registry(rig) as target:
        cost = settled(rig, pushing(rig, tool, out, target))
        if target.digests() != source.digests():
            raise RigError(f"after {tool}, the registry's images are not the source's")
        if tool != US:
            return cost, 0
        before = target.uploads()
        if not before:
            raise RigError("the registry does not log its uploads")
        rig.measure(*pushing(rig, tool, out, target))
        return cost, target.uploads() - before


def package(rig: Rig) -> Iterator[Row]:
    if not (rig.has("skopeo") and rig.has("crane")):
        raise RigError("this takes skopeo and crane on PATH")
    rig.output(rig.hubwright("package", "keygen", "--to", "key", "--no-password"))
    tools = [US, "skopeo", "crane"]
    created: dict[str, list[Cost]] = {tool: [] for tool in tools}
    pushed: dict[str, list[Cost]] = {tool: [] for tool in [*tools, SIGNED]}
    sent_again = 0
    with registry(rig) as source:
        for name in IMAGES:
            add_image(rig, source, name)
        for _ in range(rig.settings.rounds):
            for tool in tools:
                out = rig.folder / "out"
                out.mkdir()
                created[tool].append(settled(rig, pulling(rig, tool, source, out)))
                for way in [US, SIGNED] if tool == US else [tool]:
                    cost, uploads = push(rig, way, out, source)
                    pushed[way].append(cost)
                    sent_again += uploads
                shutil.rmtree(out)

    title = f"Package of {rig.sized(sum(LAYER_MEGABYTES) * len(IMAGES)):,} MB"
    for step, costs in [("create", created), ("push", pushed)]:
        yield compared(f"{title}: {step}", "s", {tool: median(costs[tool]).seconds for tool in tools}, ratio=1)
        peaks = {tool: max(cost.mebibytes for cost in costs[tool]) for tool in tools}
        yield compared(f"{title}: peak memory of {step}", "MiB", peaks, limit=64)
    yield compared(f"{title}: push with `--verify-key`", "s", {US: median(pushed[SIGNED]).seconds})
    yield compared(f"{title}: layers that a second push sends", "", {US: sent_again}, limit=0)
