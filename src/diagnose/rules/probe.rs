//! Why a running container's probe fails. Every healthy start fails a few, so most causes must last a while first.

use serde_json::Value;

use super::container::Container;
use super::{between, clue, dependency, names_in};
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::{RuleContext, times};
use crate::diagnose::log::{Log, has_any, listening_on};
use crate::manifest::Json;
use crate::text;

const PATIENCE: i64 = 12;
/// A startup probe is there because starting takes long.
const STARTUP_PATIENCE: i64 = 45;

struct Probe<'a> {
    /// `readiness`, `liveness` or `startup`.
    kind: &'static str,
    spec: &'a Value,
    container: &'a Container<'a>,
    /// What the kubelet last said, and how often.
    failure: &'a str,
    failures: i64,
}

impl<'a> Probe<'a> {
    fn of(
        inquiry: &RuleContext<'a>,
        container: &'a Container<'a>,
        kind: &'static str,
    ) -> Option<Self> {
        let spec = container.spec.get(format!("{kind}Probe"))?;
        let is_own = |event: &&Value| {
            event.text("reason") == "Unhealthy"
                && event
                    .text("message")
                    .to_lowercase()
                    .contains(&format!("{kind} probe"))
        };
        let events: Vec<&Value> = container
            .warnings(inquiry)
            .into_iter()
            .filter(is_own)
            .collect();
        let message = events.first().map_or("", |event| event.text("message"));
        let failure = [
            "unable to start container process: ",
            "probe failed:",
            "state: ",
            "errored: ",
        ]
        .into_iter()
        .find_map(|mark| message.split_once(mark))
        .map_or(message, |(_, rest)| rest.trim());
        Some(Self {
            kind,
            spec,
            container,
            failure,
            failures: events.iter().map(|event| times(event)).sum(),
        })
    }

    fn written_port(&self) -> Option<&Value> {
        ["httpGet", "tcpSocket", "grpc"]
            .into_iter()
            .find_map(|handler| self.spec.get(handler)?.get("port"))
    }

    fn port(&self) -> Option<i64> {
        let written = self.written_port()?;
        let named = || {
            self.container
                .spec
                .items("ports")
                .iter()
                .find(|port| port.get("name") == Some(written))?
                .int("containerPort")
        };
        written.as_i64().or_else(named)
    }

    /// `GET /healthz on port 8080`.
    fn action(&self) -> String {
        let port = self.port().map_or_else(
            || {
                self.written_port()
                    .map_or("", |port| port.text(""))
                    .to_owned()
            },
            |port| port.to_string(),
        );
        match self.spec.get("httpGet") {
            Some(get) => format!("GET {} on port {port}", summary(get.text("path"))),
            None if port.is_empty() => summary(
                &self
                    .spec
                    .texts("exec.command")
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
            None => format!("port {port}"),
        }
    }

    fn cause(&self, how: &str) -> Cause {
        let cause = Cause::new(
            "probe-failing",
            format!(
                "The {} probe of container {} ({}) {how}.",
                self.kind,
                self.container.name(),
                self.action()
            ),
        );
        if self.failure.is_empty() {
            cause
        } else {
            cause.quoting("kubelet", self.failure)
        }
    }

    /// A probe that can never pass as it is written.
    fn mistake(&self, log: Option<&Log>) -> Option<Cause> {
        let (field, failure) = (format!("{}Probe", self.kind), self.failure.to_lowercase());
        let declared = self.container.spec.items("ports");
        if self.written_port().is_some() && self.port().is_none() {
            let names = declared
                .iter()
                .map(|port| port.text("name"))
                .filter(|name| !name.is_empty());
            let known = Some(text::list(names, 4))
                .filter(|names| !names.is_empty())
                .map(|names| format!(" It has: {names}."));
            return Some(
                self.cause("names a port that the container does not have")
                    .fix(format!(
                        "Correct the port in {field}.{}",
                        known.unwrap_or_default()
                    )),
            );
        }
        if has_any(&failure, "executable file not found|exec failed|exec: \"")
            && has_any(&failure, "not found|no such file")
        {
            return Some(
                self.cause("runs a program that the image lacks")
                    .fix(format!(
                        "Correct the command in {field}, or use httpGet or tcpSocket."
                    )),
            );
        }
        if has_any(
            &failure,
            "http response to https|malformed http response|http request to an https",
        ) {
            return Some(self.cause("uses the wrong protocol").fix(format!(
                "Switch {field}.httpGet.scheme between HTTP and HTTPS."
            )));
        }
        match between(&failure, "statuscode: ", " ") {
            Some("404" | "405") => {
                return Some(
                    self.cause("asks for a path that the server does not have")
                        .fix(format!("Correct {field}.httpGet.path.")),
                );
            }
            Some("401" | "403") => {
                return Some(
                    self.cause("is refused for want of a login")
                        .fix(format!("Point {field} at a path that needs none.")),
                );
            }
            _ => {}
        }
        let port = self
            .port()
            .filter(|_| has_any(&failure, "refused|failed to connect"))?;
        let heard: Vec<(&str, i64)> = log
            .iter()
            .flat_map(|log| &log.lines)
            .filter_map(|line| listening_on(&line.text))
            .collect();
        let settings = self.container.settings();
        let is_local = |host: &str| matches!(host, "127.0.0.1" | "localhost");
        let is_bound_locally = ["127.0.0.1", "localhost"].iter().any(|host| {
            has_any(
                &settings,
                &format!(
                    "-p {host}:{port}|address={host}:{port}|listen={host}:{port}|bind {host}:{port}|bind={host}:{port}"
                ),
            )
        });
        if is_bound_locally
            || heard
                .iter()
                .any(|(host, heard)| *heard == port && is_local(host))
        {
            let fix = format!(
                "The server listens on 127.0.0.1 only, and probes come from outside. Have it listen on 0.0.0.0:{port}."
            );
            return Some(
                self.cause("cannot reach a server that listens on localhost")
                    .fix(fix),
            );
        }
        let listed: Vec<i64> = declared
            .iter()
            .filter_map(|port| port.int("containerPort"))
            .collect();
        let is_set = names_in(&settings).any(|word| word == port.to_string());
        let flagged = flagged_port(&settings);
        let (source, others) = match heard.iter().map(|(_, port)| *port).collect::<Vec<_>>() {
            heard if is_set || heard.contains(&port) => return None,
            heard if !heard.is_empty() => ("Its log says that it listens on", heard),
            _ if flagged.is_some() => (
                "The container is told to listen on",
                Vec::from_iter(flagged),
            ),
            _ if listed.is_empty() || listed.contains(&port) => return None,
            _ => ("The container declares", listed),
        };
        let cause = self
            .cause("asks a port where nothing listens")
            .remark(format!("{source} port {}.", text::list(&others, 3)));
        Some(cause.fix(format!(
            "Set the port in {field} to {}, or have the server listen on {port}.",
            others.first()?
        )))
    }
}

/// The port in `--port=8080`, `--listen :8080` or `-p 8080`.
pub(super) fn flagged_port(settings: &str) -> Option<i64> {
    let words: Vec<&str> = settings.split([' ', '=', '\n', ';']).collect();
    words.windows(2).find_map(|pair| match pair {
        [flag, value]
            if matches!(
                *flag,
                "-p" | "--port" | "-port" | "--listen" | "-listen" | "--bind" | "--addr"
            ) =>
        {
            value
                .rsplit(':')
                .next()?
                .parse()
                .ok()
                .filter(|_| !has_any(settings, "psql|mysql|redis-cli|pg_isready"))
        }
        _ => None,
    })
}

pub(super) fn explain(inquiry: &RuleContext<'_>, container: &Container<'_>) -> Vec<Cause> {
    let since = container.running_since();
    if since.is_none() || container.is_init || container.status.is_true("ready") {
        return Vec::new();
    }
    let is_starting = container.status.get("started") == Some(&Value::Bool(false))
        && container.spec.get("startupProbe").is_some();
    let Some(probe) = Probe::of(
        inquiry,
        container,
        if is_starting { "startup" } else { "readiness" },
    ) else {
        return Vec::new();
    };
    let delay = probe
        .spec
        .int("initialDelaySeconds")
        .unwrap_or(0)
        .clamp(0, 86_400);
    if !inquiry.has_lasted(since, delay) {
        let cause = probe
            .cause(&format!(
                "has not begun: its initialDelaySeconds is {delay}"
            ))
            .fix("Shorten that delay, or allow more time with --timeout.");
        return Vec::from_iter(inquiry.moment.is_out_of_time.then_some(cause));
    }
    let period = probe.spec.int("periodSeconds").unwrap_or(10).clamp(1, 3600);
    let patience = if is_starting {
        STARTUP_PATIENCE
    } else {
        PATIENCE.max(2 * period + 2)
    };
    let is_overdue = inquiry.is_overdue(
        since,
        delay
            + if probe.failures < 2 {
                patience.max(60)
            } else {
                patience
            },
    );
    let is_starting_up = has_any(probe.failure, "refused|failed to connect") && probe.failures < 2;
    if !is_overdue
        && (probe.failures == 0 || is_starting_up || !inquiry.has_lasted(since, delay + 3))
    {
        return Vec::new();
    }
    let log = container.running_log(inquiry);
    let complaints = || {
        log.into_iter()
            .flat_map(Log::complaints)
            .filter(|line| !line.is_tolerated())
    };
    if let Some(causes) = clue::first_confirmed(inquiry, complaints(), Some(container.pod)) {
        return causes;
    }
    let mistake = probe.mistake(log);
    if let Some(mistake) = mistake.clone().filter(|_| complaints().next().is_none()) {
        return vec![mistake];
    }
    let is_slow = has_any(
        &probe.failure.to_lowercase(),
        "deadline exceeded|timeout|timed out",
    );
    let is_mistake = mistake.is_some();
    let mut cause = mistake.unwrap_or_else(|| match is_slow {
        true => probe.cause("times out").fix(format!(
            "Raise its timeoutSeconds ({}), or find what makes the answer slow.",
            probe.spec.int("timeoutSeconds").unwrap_or(1)
        )),
        false => probe.cause("keeps failing").fix(format!(
            "If the probe is right, the program is not healthy. Its log:{}",
            container.log_command(false)
        )),
    });
    let complaint = log.and_then(|log| {
        log.decisive()
            .into_iter()
            .chain(log.lines.iter().rev().take(1))
            .next()
    });
    if let Some(line) = complaints().next().or(complaint) {
        cause = cause.quoting(&line.with_times(), &line.text);
    }
    let said = complaints()
        .next()
        .or(complaint)
        .map_or("", |line| &line.text);
    let causes = dependency::behind(
        inquiry,
        container,
        &format!(
            "{said} {}",
            if probe.port().is_none() {
                probe.failure
            } else {
                ""
            }
        ),
        cause,
    );
    let is_explained = is_mistake
        || causes
            .iter()
            .any(|cause| cause.finding.id != "probe-failing");
    if is_overdue || is_explained {
        causes
    } else {
        Vec::new()
    }
}

/// The liveness or startup probe that had this run stopped, if one did.
pub(super) fn of_killed(
    inquiry: &RuleContext<'_>,
    container: &Container<'_>,
    run: &Value,
) -> Vec<Cause> {
    let lasted = inquiry.age(run.time("startedAt")) - inquiry.age(run.time("finishedAt"));
    let killer = |kind| {
        let probe = Probe::of(inquiry, container, kind)?;
        let number = |field, default| probe.spec.int(field).unwrap_or(default).clamp(0, 86_400);
        let (tries, period, delay) = (
            number("failureThreshold", 3),
            number("periodSeconds", 10),
            number("initialDelaySeconds", 0),
        );
        // Events are dropped when there are many, so the length of the run is the better witness.
        (probe.failures >= 1 && lasted + 1 >= delay + (tries - 1) * period)
            .then_some((probe, delay + tries * period))
    };
    let Some((probe, allowed)) = killer("liveness").or_else(|| killer("startup")) else {
        return Vec::new();
    };
    let log = container.last_run_log(inquiry);
    let complaints = || {
        log.into_iter()
            .flat_map(Log::complaints)
            .filter(|line| !line.is_tolerated())
    };
    if let Some(causes) = clue::first_confirmed(inquiry, complaints(), Some(container.pod)) {
        return causes;
    }
    let more_time = if probe.kind == "startup" {
        "raise failureThreshold of its startupProbe"
    } else {
        "add a startupProbe or raise initialDelaySeconds"
    };
    let cause = match probe.mistake(log) {
        Some(mistake) => mistake.remark("The kubelet kills and restarts the container each time."),
        None => probe.cause("fails, so the kubelet kills and restarts it").fix(format!(
            "It gets about {allowed}s to answer. If it needs longer to start, {more_time}. Otherwise see its log:{}",
            container.log_command(true)
        )),
    };
    match complaints().next().or(log.and_then(|log| log.lines.last())) {
        Some(line) => dependency::behind(
            inquiry,
            container,
            &line.text,
            cause.quoting("log", &line.text),
        ),
        None => vec![cause],
    }
}
