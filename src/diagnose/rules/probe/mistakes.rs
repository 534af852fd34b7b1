//! Probes that can never pass as they are written.

use super::failing::FailingProbe;
use crate::diagnose::cause::{Cause, summary};
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::{Log, Problem, mention};
use crate::diagnose::rules::inputs::{Inputs, Setting};
use crate::diagnose::rules::listening;
use crate::k8s::runtime::{Probe, ProbeKind};
use crate::text;

pub(super) fn find<'i>(
    context: &'i RuleContext<'i>,
    probe: &FailingProbe<'i>,
    log: Option<&Log>,
) -> Option<Cause> {
    unknown_port_name(probe)
        .or_else(|| missing_program(probe))
        .or_else(|| wrong_scheme(probe))
        .or_else(|| other_protocol(context, probe))
        .or_else(|| rejected_host(context, probe, log))
        .or_else(|| wrong_path(probe))
        .or_else(|| loopback(context, probe, log))
        .or_else(|| wrong_port(context, probe, log))
}

fn unknown_port_name(probe: &FailingProbe<'_>) -> Option<Cause> {
    if probe.spec.port_name().is_none() || probe.spec.port().is_some() {
        return None;
    }
    let mut names: Vec<&str> = probe
        .container
        .written()
        .ports()
        .map(|port| port.name())
        .collect();
    names.retain(|name| !name.is_empty());

    let mut fix = format!("Correct the port in {}.", probe.spec.kind.field());
    if !names.is_empty() {
        fix += &format!(" It has: {}.", text::list(names, 4));
    }
    Some(
        probe
            .cause("names a port that the container does not have")
            .fix(fix)
            .confirmed(),
    )
}

fn missing_program(probe: &FailingProbe<'_>) -> Option<Cause> {
    let is_missing = probe.says(&["executable file not found", "exec failed", "exec: \""])
        && probe.says(&["not found", "no such file"]);
    if !is_missing {
        return None;
    }
    let field = probe.spec.kind.field();
    let fix = if probe
        .spec
        .command()
        .first()
        .is_some_and(|program| program.contains(' '))
    {
        format!("Give the program and each argument as separate items of {field}.exec.command.")
    } else {
        format!("Correct the command in {field}, or use httpGet or tcpSocket.")
    };
    Some(probe.cause("runs a program that the image lacks").fix(fix))
}

fn wrong_scheme(probe: &FailingProbe<'_>) -> Option<Cause> {
    let field = probe.spec.kind.field();
    let fix = if probe.spec.uses_https()
        && probe.says(&["http response to https", "does not look like a tls"])
    {
        format!("Set {field}.httpGet.scheme to HTTP.")
    } else if probe.says(&["http request to an https"]) {
        format!("Set {field}.httpGet.scheme to HTTPS.")
    } else if probe.says(&["malformed http"]) {
        format!(
            "That port does not speak plain HTTP. Set {field}.httpGet.scheme to HTTPS, or use tcpSocket."
        )
    } else {
        return None;
    };
    Some(probe.cause("uses the wrong protocol").fix(fix).confirmed())
}

/// The server hangs up on the probe, or rejects it, and the setting that opens the port says what it expects first.
fn other_protocol<'i>(context: &'i RuleContext<'i>, probe: &FailingProbe<'i>) -> Option<Cause> {
    const PROXY: [&str; 3] = ["accept-proxy", "proxy_protocol", "proxy-protocol"];
    const TLS: [&str; 3] = ["ssl", "tls", "https"];
    probe.spec.path()?;
    if !probe.is_cut_off() && probe.status() != Some(400) {
        return None;
    }
    let inputs = Inputs::of(context, &probe.container);
    let field = probe.spec.kind.field();

    let places = inputs.places_of(&probe.spec.port()?.to_string());
    places.into_iter().find_map(|setting| {
        let Setting::Line(file, number) = setting else {
            return None;
        };
        let line = file.line(number)?.trim_start();
        if !line.starts_with("bind") && !line.starts_with("listen") {
            return None;
        }
        let place = inputs.describe(setting);

        let cause = if let Some(word) = PROXY.iter().find(|word| mention::has_word(line, word)) {
            probe
                .cause("asks a port that expects the PROXY protocol, which the kubelet does not speak")
                .fix(format!(
                    "Use tcpSocket in {field}, or give the probe a port of its own. If no load balancer sends that \
                     protocol, remove {word} from {place}."
                ))
        } else if !probe.spec.uses_https() && TLS.iter().any(|word| mention::has_word(line, word)) {
            probe
                .cause("sends plain HTTP to a port that expects TLS")
                .remark(format!("That is set in {place}."))
                .fix(format!("Set {field}.httpGet.scheme to HTTPS."))
        } else {
            return None;
        };
        Some(cause.confirmed())
    })
}

/// A probe sends the pod's address as its Host, which no list of allowed hosts foresees.
fn rejected_host<'i>(
    context: &'i RuleContext<'i>,
    probe: &FailingProbe<'i>,
    log: Option<&Log>,
) -> Option<Cause> {
    probe.status()?;
    let mut complaints = log?.complaints();
    let record = complaints.find(|record| record.sign(Problem::HostRejected).is_some())?;

    let inputs = Inputs::of(context, &probe.container);
    let mut variables = inputs.own_variables();
    let listed = match variables.find(|variable| variable.name.ends_with("HOSTS")) {
        Some(variable) => format!(
            ", as listed in {}",
            inputs.describe(Setting::Variable(variable))
        ),
        None => String::new(),
    };
    let fix = format!(
        "In {}.httpGet.httpHeaders, set Host to a name that the server allows{listed}.",
        probe.spec.kind.field()
    );
    let cause = probe.cause("is rejected for its Host header");
    Some(cause.quoting("log", &record.text).fix(fix))
}

fn wrong_path(probe: &FailingProbe<'_>) -> Option<Cause> {
    let field = probe.spec.kind.field();
    let path = summary(probe.spec.path()?);
    match probe.status()? {
        status @ (404 | 405) => {
            let mut others = ProbeKind::ALL
                .into_iter()
                .filter_map(|kind| Probe::of(probe.container.written(), kind)?.path());
            let hint = match others.find(|other| *other != path) {
                Some(other) => format!(" Another of its probes asks for {}.", summary(other)),
                None => String::new(),
            };
            let cause = probe.cause(&format!(
                "gets {status}: the server does not have that path"
            ));
            Some(cause.fix(format!(
                "Change {field}.httpGet.path from {path} to a path that it serves.{hint}"
            )))
        }
        status @ (401 | 403) => {
            let cause = probe.cause(&format!("gets {status}: it may not read that path"));
            Some(cause.fix(format!(
                "Point {field} at a path that needs no login, or use tcpSocket."
            )))
        }
        400 => {
            let fix = format!(
                "A probe sends the pod's address as its Host, in plain HTTP. If the server checks the Host, set one in {field}.httpGet.httpHeaders. If it speaks TLS, set the scheme to HTTPS."
            );
            Some(
                probe
                    .cause("gets 400: the server rejects the request itself")
                    .fix(fix),
            )
        }
        _ => None,
    }
}

fn refused_port(probe: &FailingProbe<'_>) -> Option<i64> {
    if probe.is_refused() {
        probe.spec.port()
    } else {
        None
    }
}

fn loopback<'i>(
    context: &'i RuleContext<'i>,
    probe: &FailingProbe<'i>,
    log: Option<&Log>,
) -> Option<Cause> {
    let port = refused_port(probe)?;
    let said = listening::says_loopback(&probe.container, log, port);
    let answered = listening::answers_inside(context, &probe.container, port);

    // Only a refusal after that answer rules out a server that has just begun to listen.
    let is_proven = answered.is_some() && probe.last_failed > answered;
    let is_still_refused =
        context.moment.began.is_none() || context.age(probe.last_failed) <= probe.spec.period() + 2;
    let is_likely = answered.is_some() && context.moment.last && is_still_refused;
    let evidence = match said {
        Some(said) => said,
        None if is_proven || is_likely => listening::MEASURED,
        None => return None,
    };

    let cause = probe
        .cause("cannot reach a server that listens on localhost only")
        .remark(evidence)
        .fix(listening::fix(context, &probe.container, port));
    Some(if is_proven { cause.confirmed() } else { cause })
}

fn wrong_port<'i>(
    context: &'i RuleContext<'i>,
    probe: &FailingProbe<'i>,
    log: Option<&Log>,
) -> Option<Cause> {
    let port = refused_port(probe)?;
    let container = &probe.container;
    let inputs = Inputs::of(context, container);
    let mut heard: Vec<i64> = listening::heard(log)
        .into_iter()
        .map(|(_, port)| port)
        .collect();
    heard.dedup();
    if heard.contains(&port)
        || (heard.is_empty() && !inputs.places_of(&port.to_string()).is_empty())
    {
        return None;
    }

    let declared = container.declared_ports();
    let (source, others) = if !heard.is_empty() {
        ("Its log says that it listens on", heard)
    } else if let Some(told) = container
        .flagged_port()
        .or_else(|| configured_port(&inputs))
    {
        ("The container is told to listen on", vec![told])
    } else if !declared.contains(&port) {
        ("The container declares", declared)
    } else {
        return None;
    };

    let fix = format!(
        "Set the port in {} to {}, or have the server listen on {port}.",
        probe.spec.kind.field(),
        others.first()?
    );
    let cause = probe.cause("asks a port where nothing listens");
    Some(
        cause
            .remark(format!("{source} port {}.", text::list(&others, 3)))
            .fix(fix),
    )
}

/// The variable `PORT`, or a line such as `listen 8080;` in a mounted file.
fn configured_port(inputs: &Inputs<'_>) -> Option<i64> {
    if let Some(variable) = inputs.variable("PORT") {
        return variable.text().parse().ok();
    }
    let mut lines = inputs.files.iter().flat_map(|file| file.text.lines());
    lines.find_map(|line| {
        let line = line.trim_start();
        let in_address = ["listen", "bind"].iter().any(|word| line.starts_with(word));
        let word = ["listen", "listener", "port"]
            .into_iter()
            .find(|word| line.starts_with(&format!("{word} ")));
        match word.and_then(|word| mention::port_of(line, word)) {
            None if in_address => line
                .trim_end_matches(';')
                .rsplit_once(':')?
                .1
                .trim()
                .parse()
                .ok(),
            port => port,
        }
    })
}
