//! A container's probes, with Kubernetes' defaults.

use serde_json::Value;

use crate::json::Json;
use crate::k8s::Container;

const DAY: i64 = 86_400;

/// Which of a container's three probes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ProbeKind {
    Startup,
    Readiness,
    Liveness,
}

impl ProbeKind {
    pub const ALL: [Self; 3] = [Self::Startup, Self::Readiness, Self::Liveness];

    pub fn name(self) -> &'static str {
        match self {
            Self::Startup => "startup",
            Self::Readiness => "readiness",
            Self::Liveness => "liveness",
        }
    }

    /// Its field in a container.
    pub fn field(self) -> String {
        format!("{}Probe", self.name())
    }
}

/// One probe of a container.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probe<'a> {
    pub kind: ProbeKind,
    container: Container<'a>,
    spec: &'a Value,
}

impl<'a> Probe<'a> {
    pub fn of(container: Container<'a>, kind: ProbeKind) -> Option<Self> {
        let spec = container.0.get(kind.field())?;
        Some(Self {
            kind,
            container,
            spec,
        })
    }

    /// `None` unless it is an `httpGet` probe.
    pub fn path(self) -> Option<&'a str> {
        let get = self.spec.get("httpGet")?;
        Some(get.at("path").as_str().unwrap_or("/"))
    }

    pub fn uses_https(self) -> bool {
        self.spec.text("httpGet.scheme") == "HTTPS"
    }

    /// Empty unless it is an `exec` probe.
    pub fn command(self) -> Vec<&'a str> {
        self.spec.texts("exec.command").collect()
    }

    fn written_port(self) -> Option<&'a Value> {
        let handlers = ["httpGet", "tcpSocket", "grpc"];
        handlers
            .into_iter()
            .find_map(|handler| self.spec.get(handler)?.get("port"))
    }

    /// The port's name, if it is given by name.
    pub fn port_name(self) -> Option<&'a str> {
        self.written_port()?.as_str()
    }

    /// `None` for an `exec` probe, and for a name that the container does not declare.
    pub fn port(self) -> Option<i64> {
        let Some(name) = self.port_name() else {
            return self.written_port()?.as_i64();
        };
        let declared = self.container.ports().find(|port| port.name() == name)?;
        declared.number()
    }

    pub fn initial_delay(self) -> i64 {
        self.number("initialDelaySeconds", 0)
    }

    pub fn period(self) -> i64 {
        self.number("periodSeconds", 10).max(1)
    }

    pub fn timeout(self) -> i64 {
        self.number("timeoutSeconds", 1)
    }

    pub fn failure_threshold(self) -> i64 {
        self.number("failureThreshold", 3)
    }

    /// The seconds after a start in which it may fail without consequence.
    pub fn allowance(self) -> i64 {
        self.initial_delay() + self.failure_threshold() * self.period()
    }

    fn number(self, field: &str, default: i64) -> i64 {
        self.spec.int(field).unwrap_or(default).clamp(0, DAY)
    }
}
