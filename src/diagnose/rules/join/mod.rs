//! Joins what a log mentions to the pod: a path to its mount, a value to its variable, a host to its Service.
//!
//! None of this knows a program. `log/signatures.yaml` says what an error means, and the spec says why it happened.

pub(super) mod access;
pub(super) mod accidents;
mod lines;
mod login;
pub(super) mod paths;
pub(super) mod values;
pub(super) mod variables;
mod writers;

use super::dependency;
use super::explanation::{Explanation, Lead, Support};
use super::inputs::Inputs;
use crate::diagnose::log::{Problem, Record, Sign};

/// Whose words are being explained.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Speaker {
    Program,
    /// An exec probe, whose calls to localhost are as they should be.
    Probe,
}

/// The record that takes the headline, and where it leads, if anywhere.
pub(super) struct Traced<'r> {
    pub record: &'r Record,
    pub lead: Option<Lead>,
}

/// Tries every rule on every candidate. The first leads, unless only a later one is borne out by the cluster.
pub(super) fn trace<'r>(
    inputs: &Inputs<'_>,
    candidates: &[&'r Record],
    speaker: Speaker,
) -> Option<Traced<'r>> {
    let (first, later) = candidates.split_first()?;
    let mut best = Traced {
        record: first,
        lead: by_meaning(inputs, first, speaker),
    };
    if best.lead.as_ref().is_none_or(is_only_wording)
        && let Some(located) = by_mention(inputs, first)
    {
        best.lead = Some(Lead::Here(located));
    }
    if !best.lead.as_ref().is_none_or(is_only_wording) {
        return Some(best);
    }

    for record in later.iter().filter(|record| !record.is_tolerated()) {
        match by_meaning(inputs, record, speaker) {
            Some(lead) if !is_only_wording(&lead) => {
                let lead = Some(lead);
                return Some(Traced { record, lead });
            }
            lead @ Some(_) if best.lead.is_none() && !first.is_specific() => {
                best = Traced { record, lead };
            }
            _ => {}
        }
    }

    // Some programs say what is wrong in one record, and where in the next.
    if best.lead.is_none()
        && first.sign(Problem::BadValue).is_some()
        && let Some(next) = later.first()
    {
        best.lead = lines::named_line(inputs, next).map(Lead::Here);
    }
    Some(best)
}

fn is_only_wording(lead: &Lead) -> bool {
    lead.support() == Support::Wording
}

/// From what the error is known to mean.
fn by_meaning(inputs: &Inputs<'_>, record: &Record, speaker: Speaker) -> Option<Lead> {
    if let Some(accident) = accidents::behind(inputs, record) {
        return Some(Lead::Here(accident));
    }
    let mut signs = record.signs().iter();
    if let Some(explanation) = signs.find_map(|sign| of_sign(inputs, record, sign, speaker)) {
        return Some(Lead::Here(explanation));
    }
    if speaker == Speaker::Probe && dependency::calls_localhost(record) {
        return None;
    }
    dependency::of_record(inputs, record)
}

fn of_sign(
    inputs: &Inputs<'_>,
    record: &Record,
    sign: &Sign,
    speaker: Speaker,
) -> Option<Explanation> {
    match sign.problem {
        Problem::MissingVariable => Some(variables::missing(inputs, sign.get("name")?)),
        Problem::LoginRejected => Some(login::rejected(inputs, record, sign)),
        Problem::LoginRequired if speaker == Speaker::Probe => Some(login::of_probe(inputs)),
        Problem::LoginRequired => Some(login::required(inputs, record)),
        Problem::PrivilegedPort => Some(access::privileged_port(inputs, sign)),
        Problem::PortInUse => Some(access::port_in_use(inputs, sign)),
        Problem::ReadOnly => access::read_only(inputs, record),
        Problem::NotPermitted => access::not_permitted(inputs, record),
        Problem::NeedsRoot => access::needs_root(inputs, record),
        Problem::RefusesRoot => Some(access::refuses_root(inputs)),
        Problem::WrongMode | Problem::NotEmpty => access::needs_own_folder(inputs, record),
        Problem::NoSpace => Some(paths::no_space(inputs, record)),
        Problem::IsAFolder => paths::is_a_folder(inputs, record),
        Problem::MissingFile => paths::missing_file(inputs, record),
        Problem::NoIndex => paths::no_index(inputs, record),
        Problem::MisplacedLine => lines::misplaced(inputs, record),
        Problem::BadUrl => values::bad_url(inputs, record, sign),
        Problem::MissingModule => Some(paths::missing_module(inputs, record, sign.get("name")?)),
        Problem::MissingProgram => Some(paths::missing_program(inputs, sign.get("name")?)),
        Problem::NoFinalNewline => lines::no_final_newline(inputs, record),
        Problem::HeapFull => Some(values::heap_full(inputs, sign)),
        Problem::BadFlag => values::bad_flag(inputs, sign.get("name")?),
        Problem::BadValue => values::service_link(inputs, record),
        Problem::LocalOnly => Some(Explanation::new(Support::Spec, sign.advice?)),
        Problem::Other => Some(Explanation::new(Support::Wording, sign.advice?)),
        // `probe` looks for the first, `dependency` follows the next two, and `verify` checks the others.
        Problem::HostRejected
        | Problem::UnknownHost
        | Problem::Refused
        | Problem::Escalation
        | Problem::Denied
        | Problem::WebhookDown
        | Problem::MissingKind
        | Problem::MissingObject => None,
    }
}

/// From the places and values that any error may name. Later errors name places too, so this is only for the first.
fn by_mention(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let is_understood = record
        .signs()
        .iter()
        .any(|sign| sign.problem != Problem::BadValue);
    if is_understood {
        return None;
    }
    lines::named_line(inputs, record)
        .or_else(|| paths::unopened(inputs, record))
        .or_else(|| values::service_link(inputs, record))
        .or_else(|| values::rejected(inputs, record))
        .or_else(|| lines::named_file(inputs, record))
        .or_else(|| lines::raised_at(inputs, record))
}
