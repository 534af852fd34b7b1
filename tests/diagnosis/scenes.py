"""Broken installs, one a namespace, from which `capture.py` takes the evidence for the rule tests."""

from typing import Any

Json = dict[str, Any]
BUSYBOX = "registry.lab/busybox:1"
IDLE = "sleep 86400"


def named(kind: str, name: str, api: str = "v1", **fields: Any) -> Json:
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def shell(script: str = IDLE, name: str = "app", **fields: Any) -> Json:
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **fields}


def template(name: str, containers: tuple[Json, ...], **spec: Any) -> Json:
    spec = {"terminationGracePeriodSeconds": 0, "containers": list(containers or [shell()]), **spec}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def workload(name: str, *containers: Json, kind: str = "Deployment", replicas: int = 1, **spec: Any) -> Json:
    selector = {"matchLabels": {"app": name}}
    return named(
        kind,
        name,
        "apps/v1",
        spec={"replicas": replicas, "selector": selector, "template": template(name, containers, **spec)},
    )


def job(name: str, *containers: Json) -> Json:
    return named(
        "Job", name, "batch/v1", spec={"backoffLimit": 0, "template": template(name, containers, restartPolicy="Never")}
    )


def service(name: str, selects: str, port: int = 8080) -> Json:
    return named("Service", name, spec={"selector": {"app": selects}, "ports": [{"port": 8080, "targetPort": port}]})


def server(**fields: Any) -> Json:
    return shell("exec httpd -f -p 8080", ports=[{"containerPort": 8080}], **fields)


def from_secret(key: str) -> list[Json]:
    return [{"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db-login", "key": key}}}]


def probe(**handler: Any) -> Json:
    return {"periodSeconds": 3, **handler}


WAITS_FOR_DB = workload(
    "api",
    initContainers=[
        shell(
            'until nc -w 1 "$DB_SERVICE_HOST" 8080 </dev/null; do echo "waiting for db"; sleep 3; done', "wait-for-db"
        )
    ],
)
DENIED = (
    r'echo "E1225 10:00:00.000000 1 controller.go:278] \"Unhandled Error\" err=\"hubs.scenes.example.org is forbidden: '
    r"User \\\"system:serviceaccount:scene-operator-forbidden:operator\\\" cannot patch resource \\\"hubs\\\" in API "
    r'group \\\"scenes.example.org\\\" in the namespace \\\"scene-operator-forbidden\\\"\""'
)
HUB_CRD = named(
    "CustomResourceDefinition",
    "hubs.scenes.example.org",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "scenes.example.org",
        "scope": "Namespaced",
        "names": {"kind": "Hub", "plural": "hubs"},
        "versions": [
            {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
        ],
    },
)
RBAC = "rbac.authorization.k8s.io/v1"

SCENES: dict[str, list[Json]] = {
    "healthy": [workload("web", server(readinessProbe=probe(tcpSocket={"port": 8080}))), service("web", "web")],
    "no-account": [workload("web", serviceAccountName="web-runner"), named("ServiceAccount", "web-runer")],
    "quota": [
        named("ResourceQuota", "budget", spec={"hard": {"requests.memory": "100Mi"}}),
        workload("web", shell(resources={"requests": {"memory": "256Mi"}})),
    ],
    "limit-range": [
        named("LimitRange", "bounds", spec={"limits": [{"type": "Container", "max": {"memory": "64Mi"}}]}),
        workload("web", shell(resources={"limits": {"memory": "256Mi"}})),
    ],
    "pod-security": [workload("web", hostNetwork=True)],
    "priority-class": [workload("web", priorityClassName="urgent")],
    "runtime-class": [workload("web", runtimeClassName="gvisor")],
    "node-selector": [workload("web", nodeSelector={"kubernetes.io/arch": "riscv64"})],
    "too-large": [workload("web", shell(resources={"requests": {"memory": "900Gi"}}))],
    "host-port": [workload("web", shell(ports=[{"containerPort": 80, "hostPort": 18473}]), replicas=2)],
    "no-scheduler": [workload("web", schedulerName="batch-scheduler")],
    "no-class": [
        named(
            "PersistentVolumeClaim",
            "data",
            spec={
                "storageClassName": "fast",
                "accessModes": ["ReadWriteOnce"],
                "resources": {"requests": {"storage": "1Gi"}},
            },
        ),
        workload("db", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]),
    ],
    "wrong-tag": [workload("web", shell(image="registry.lab/busybox:v9.9"))],
    "bad-image-name": [workload("web", shell(image="registry.lab/BusyBox:1"))],
    "no-secret": [
        workload(
            "web",
            shell(volumeMounts=[{"name": "tls", "mountPath": "/tls"}]),
            volumes=[{"name": "tls", "secret": {"secretName": "web-tls"}}],
        )
    ],
    "host-path": [
        workload(
            "web",
            shell(volumeMounts=[{"name": "data", "mountPath": "/data"}]),
            volumes=[{"name": "data", "hostPath": {"path": "/no/such/folder", "type": "Directory"}}],
        )
    ],
    "runs-as-root": [workload("web", shell(securityContext={"runAsNonRoot": True, "runAsUser": 0}))],
    "no-program": [workload("web", shell(command=["/manager"]))],
    "crash": [workload("web", shell('echo starting; echo "fatal: unknown flag --legacy-mode"; echo bye; exit 2'))],
    "exits": [workload("web", shell("echo done"))],
    "read-only": [workload("web", shell("mkdir /cache", securityContext={"readOnlyRootFilesystem": True}))],
    "out-of-memory": [
        workload("web", shell("exec dd if=/dev/zero of=/dev/null bs=200M", resources={"limits": {"memory": "24Mi"}}))
    ],
    "probe-port": [workload("web", server(readinessProbe=probe(tcpSocket={"port": 8081})))],
    "probe-path": [workload("web", server(readinessProbe=probe(httpGet={"port": 8080, "path": "/healthz"})))],
    "liveness": [
        workload(
            "web", shell(livenessProbe=probe(tcpSocket={"port": 8080}), readinessProbe=probe(tcpSocket={"port": 8080}))
        )
    ],
    "readiness-gate": [workload("web", readinessGates=[{"conditionType": "example.org/registered"}])],
    "blocked-by-db": [
        named("Secret", "db-login", stringData={"passwd": "example"}),
        WAITS_FOR_DB,
        service("db", "db"),
        workload("db", server(env=from_secret("password"))),
    ],
    "selector-slip": [service("db", "database"), WAITS_FOR_DB, workload("db", server())],
    "target-port": [service("db", "db", 5432), WAITS_FOR_DB, workload("db", server())],
    "job-fails": [job("migrate", shell("""echo applying; echo 'ERROR: relation "accounts" does not exist'; exit 3"""))],
    "job-sidecar": [job("migrate", shell("echo done"), shell(name="proxy"))],
    "leaks": [
        named("Secret", "db-login", stringData={"password": "swordfish"}),
        workload(
            "web",
            shell(
                'echo "fatal: cannot log in with $PASSWORD or $API_TOKEN"; exit 1',
                env=[*from_secret("password"), {"name": "API_TOKEN", "value": "tangerine"}],
            ),
        ),
    ],
    "operator-forbidden": [
        named("ServiceAccount", "operator"),
        named(
            "Role",
            "operator",
            RBAC,
            rules=[{"apiGroups": ["scenes.example.org"], "resources": ["hubs"], "verbs": ["get"]}],
        ),
        named(
            "RoleBinding",
            "operator",
            RBAC,
            subjects=[{"kind": "ServiceAccount", "name": "operator"}],
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "operator"},
        ),
        workload("operator", shell(f"while true; do {DENIED}; sleep 5; done"), serviceAccountName="operator"),
        named("Hub", "main", "scenes.example.org/v1"),
    ],
}
NAMESPACE_LABELS = {"pod-security": {"pod-security.kubernetes.io/enforce": "baseline"}}
