//! From a login that fails to the variable that supplied it, and to the server's own. No value is ever printed.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use super::accidents;
use crate::cluster::Resource;
use crate::diagnose::log::{Record, Sign, contains_any};
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::dependency::hosts;
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{Inputs, Setting, Source, Variable};
use crate::diagnose::rules::service;
use crate::k8s::Pod;
use crate::manifest::Json;
use crate::text;

/// The users that a server makes by itself.
const ADMINISTRATORS: [&str; 5] = ["postgres", "root", "admin", "default", "sa"];

/// The password that a variable holds, alone or in a URL. Empty if its value could not be read.
fn password_in(variable: &Variable) -> Option<String> {
    let value = variable.text();
    if let Ok(url) = url::Url::parse(value.trim_start_matches("jdbc:"))
        && let Some(password) = url.password()
    {
        return Some(
            percent_decode_str(password)
                .decode_utf8_lossy()
                .into_owned(),
        );
    }
    let name = variable.name.to_uppercase();
    let is_password = contains_any(&name, &["PASS", "PWD"]) || name.ends_with("AUTH");
    (is_password && !contains_any(&name, &["FILE", "ALLOW", "BYPASS"])).then(|| value.to_owned())
}

fn passwords<'i>(inputs: &'i Inputs<'_>) -> Vec<&'i Variable> {
    let variables = inputs.own_variables();
    variables
        .filter(|variable| password_in(variable).is_some())
        .collect()
}

/// The container behind the Service that is called, with that Service's name.
fn server<'i>(inputs: &Inputs<'i>, record: &Record) -> Option<(&'i str, Inputs<'i>)> {
    hosts::called(inputs, record).into_iter().find_map(|call| {
        let pod = *service::selected(inputs.context, call.service.0)?.first()?;
        let containers = Container::all_of(pod);
        let mut all = containers
            .iter()
            .map(|container| Inputs::of(inputs.context, container));
        let server = all.find(|server| !passwords(server).is_empty())?;
        Some((call.service.name(), server))
    })
}

pub(super) fn rejected(inputs: &Inputs<'_>, record: &Record, sign: &Sign) -> Explanation {
    let own = passwords(inputs);
    if let Some(accident) = own
        .iter()
        .find_map(|variable| accidents::in_password(inputs, variable))
    {
        return accident;
    }

    let user = sign.get("user");
    let compared =
        server(inputs, record).and_then(|(name, server)| compare(inputs, user, name, &server));
    let explanation = compared.unwrap_or_else(|| {
        if own.is_empty() {
            return Explanation::new(Support::Wording, "Correct the login that it is given.");
        }
        let places = own
            .iter()
            .map(|variable| inputs.describe(Setting::Variable(variable)));
        Explanation::new(
            Support::Spec,
            format!("Correct the password in {}.", text::list(places, 2)),
        )
    });
    explanation.remarks(unfinished_job(inputs, &own))
}

fn compare(
    inputs: &Inputs<'_>,
    user: Option<&str>,
    service: &str,
    server: &Inputs<'_>,
) -> Option<Explanation> {
    let mut own = passwords(inputs);
    let theirs = passwords(server);
    // Of several, the one that is named after this server or its program.
    own.sort_by_key(|variable| !is_named_after(variable, service, &theirs));
    let given = *own.first()?;
    let expected = *theirs.first()?;
    given.value.as_ref().and(expected.value.as_ref())?;

    let own_place = inputs.describe(Setting::Variable(given));
    let their_place = server.describe(Setting::Variable(expected));
    if let Some(user) = user.filter(|user| !knows_user(server, user)) {
        let fix = format!(
            "Nothing in the settings of Service/{service}'s pod makes the user {user}. Create it with the password in {own_place}; or correct the user's name{}.",
            inputs.in_place_of(user)
        );
        return Some(Explanation::new(Support::Spec, fix));
    }
    if theirs
        .iter()
        .any(|known| password_in(known) == password_in(given))
    {
        let fix = format!(
            "The password in {own_place}, is the one that Service/{service}'s pod is given. A database keeps the password that its volume was first made with: change it in the database."
        );
        return Some(Explanation::new(Support::Spec, fix));
    }

    let mut remark =
        format!("Its password differs from that of Service/{service}'s pod, in {their_place}.");
    if given.text() == STANDARD.encode(expected.text()) {
        remark += " It is the same one, but encoded in base64 once too often.";
    }
    let fix = format!("Put the server's password in {own_place}.");
    Some(Explanation::new(Support::Spec, fix).remark(remark))
}

fn is_named_after(variable: &Variable, service: &str, theirs: &[&Variable]) -> bool {
    let prefix = variable.name.split('_').next().unwrap_or_default();
    service.to_uppercase().contains(prefix)
        || theirs.iter().any(|their| their.name.starts_with(prefix))
}

fn knows_user(server: &Inputs<'_>, user: &str) -> bool {
    let is_renamed = server
        .own_variables()
        .any(|variable| variable.name == "POSTGRES_USER");
    !server.places_of(user).is_empty() || (ADMINISTRATORS.contains(&user) && !is_renamed)
}

/// A Job that is given the same Secret may be about to make the login.
fn unfinished_job(inputs: &Inputs<'_>, own: &[&Variable]) -> Option<String> {
    let secret = own.iter().find_map(|variable| match &variable.source {
        Source::Key { holder, .. } => Some(holder),
        _ => None,
    })?;
    let pods = inputs
        .context
        .all(&Resource::PODS, inputs.container.pod.namespace());
    let pod = pods.into_iter().map(Pod).find(|pod| {
        let is_of_a_job = matches!(pod.first_owner(), Some(("Job", _)));
        let is_other = pod.name() != inputs.container.pod.name();
        is_of_a_job
            && is_other
            && !pod.has_finished()
            && pod.references().iter().any(|used| used.name == secret.name)
    })?;
    Some(format!(
        "Pod/{} of a Job uses {secret} too, and has not finished.",
        pod.name()
    ))
}

pub(super) fn required(inputs: &Inputs<'_>, record: &Record) -> Explanation {
    let Some((service, server)) = server(inputs, record) else {
        return Explanation::new(
            Support::Wording,
            "The server wants a password, and it sends none. Give it the server's.",
        );
    };
    let places = passwords(&server)
        .into_iter()
        .map(|variable| server.describe(Setting::Variable(variable)));
    let fix = format!(
        "It sends no password. Give it that of Service/{service}'s pod, which is in {}.",
        text::list(places, 1)
    );
    Explanation::new(Support::Spec, fix)
}

pub(super) fn of_probe(inputs: &Inputs<'_>) -> Explanation {
    let Some(variable) = passwords(inputs).first().copied() else {
        return Explanation::new(
            Support::Spec,
            "Give the probe's command the server's password, or use tcpSocket.",
        );
    };
    let name = &variable.name;
    let fix = if inputs
        .container
        .written()
        .0
        .to_string()
        .contains("redis-cli")
    {
        format!(
            "Give the probe the password: set the variable REDISCLI_AUTH from the same source as {name}."
        )
    } else {
        format!(
            "Give the probe the password: run its command with sh -c, where \"${name}\" holds it."
        )
    };
    Explanation::new(Support::Confirmed, fix)
}
