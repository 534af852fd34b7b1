//! From a value that a program rejects to the place that supplied it.

use crate::diagnose::cause::summary;
use crate::diagnose::log::{Problem, Record, Sign, mention};
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{Inputs, Setting, Source, Variable, quote_line};

/// Kubernetes sets `NAME_PORT` to `tcp://...` for each Service, and many programs read a number from that very name.
pub(super) fn service_link(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    let (variable, service) = inputs.variables.iter().find_map(|variable| {
        let Source::ServiceLink(service) = &variable.source else {
            return None;
        };
        let is_named = said.contains(variable.text()) || mention::has_word(&said, &variable.name);
        (variable.text().contains("://") && is_named).then_some((variable, service))
    })?;

    let name = &variable.name;
    let port = variable.text().rsplit(':').next().unwrap_or_default();
    let reason = format!(
        "Kubernetes sets {name} to {}, because a Service is named {service}",
        variable.text()
    );
    let fix = format!(
        "Set enableServiceLinks: false in the pod's spec, or set {name} to \"{port}\" in the env of container {}.",
        inputs.container.name()
    );
    Some(Explanation::new(Support::Confirmed, fix).because(reason))
}

/// The error calls something invalid, and names it or quotes its value.
pub(super) fn rejected(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    record.sign(Problem::BadValue)?;
    let said = record.said();
    let setting = setting_in(inputs, record)?;

    let mut fix = format!(
        "Correct {}, which is where that value comes from.",
        inputs.describe(setting)
    );
    if said.contains("does not exist") {
        fix += " If the name is right, create what it names.";
    }
    let explanation = Explanation::new(Support::Spec, fix).remarks(foreign_unit(&said));
    Some(match setting {
        Setting::Line(file, number) => explanation.remarks(quote_line(file, number)),
        _ => explanation,
    })
}

/// For an error that is not understood: where something that it mentions was set.
pub(in crate::diagnose::rules) fn supplier(inputs: &Inputs<'_>, record: &Record) -> Option<String> {
    let place = inputs.describe(setting_in(inputs, record)?);
    Some(format!("The error mentions something from {place}."))
}

/// The variable that an error names or spells out, or else the only place of a word that it sets apart.
fn setting_in<'i>(inputs: &'i Inputs<'_>, record: &Record) -> Option<Setting<'i>> {
    let said = record.said();
    let quoted = mention::quoted(&said);

    let mut variables: Vec<&Variable> = inputs.own_variables().collect();
    variables.retain(|variable| is_meant(variable, &said, &quoted));
    // An error that names a login and then a database is about the database.
    variables.sort_by_key(|variable| said.rfind(variable.text().trim()));
    if let Some(variable) = variables.last() {
        return Some(Setting::Variable(variable));
    }
    let mut words = quoted.into_iter().rev().chain(last_value(&record.text));
    words.find_map(|word| only_place_of(inputs, word))
}

/// The value in `Invalid heap size: -Xmx1Gi`. A plain word there is more likely the program's own.
fn last_value(message: &str) -> Option<&str> {
    let (_, end) = message.rsplit_once(": ")?;
    let value = end.trim().trim_end_matches('.');
    let is_plain = value.chars().all(char::is_alphabetic) || value.chars().all(char::is_numeric);
    (!is_plain && !value.contains(' ')).then_some(value)
}

/// `96Mi`, in an error about a value.
pub(super) fn foreign_unit(said: &str) -> Option<String> {
    let unit = ["Ki", "Mi", "Gi"].into_iter().find(|unit| {
        let mut words = said.split(|letter: char| !letter.is_alphanumeric());
        words.any(|word| {
            let number = word.strip_suffix(unit);
            number.is_some_and(|number| number.ends_with(char::is_numeric))
        })
    })?;
    let letter = unit.trim_end_matches('i').to_lowercase();
    Some(format!(
        "{unit} is a unit of Kubernetes. Most programs want {letter} or {letter}b."
    ))
}

/// The program knows no such kind of URL.
pub(super) fn bad_url(inputs: &Inputs<'_>, record: &Record, sign: &Sign) -> Option<Explanation> {
    let said = record.said();
    let mut named = inputs.own_variables().filter(|variable| {
        let scheme = variable.text().split_once(':').map(|(scheme, _)| scheme);
        scheme.is_some_and(|scheme| mention::has_word(&said, scheme))
    });
    let whole = inputs.own_variables().find(|variable| {
        let value = variable.text();
        value.len() >= 8 && value.contains([':', '/']) && said.contains(value)
    });
    let only_named = named.next().filter(|_| named.next().is_none());
    let Some(variable) = whole.or(only_named) else {
        return Some(Explanation::new(Support::Wording, sign.advice?));
    };

    // Of a URL that may be a secret, only a scheme is safe to show.
    let start = match variable.text().split_once("://") {
        Some((scheme, _)) if scheme.len() <= 20 && !scheme.contains([':', '@', '/', '=']) => {
            format!(", which starts with {}://", summary(scheme))
        }
        _ => String::new(),
    };
    let reason = format!("it cannot use the URL in {}{start}", variable.name);
    let place = inputs.describe(Setting::Variable(variable));
    let fix = format!("Correct the URL in {place}. {}", sign.advice?);
    Some(Explanation::new(Support::Confirmed, fix).because(reason))
}

fn is_meant(variable: &Variable, said: &str, quoted: &[&str]) -> bool {
    let value = variable.text().trim();
    let is_named = variable.name.len() >= 4 && mention::has_word(said, &variable.name);
    let is_spelled_out = value.len() >= 8 && mention::has_word(said, value);
    is_named || is_spelled_out || quoted.contains(&value)
}

fn only_place_of<'i>(inputs: &'i Inputs<'_>, word: &str) -> Option<Setting<'i>> {
    let mut places = inputs.places_of(word);
    // A script that holds the word may only be printing it.
    let arguments = inputs.container.command_line();
    let is_argument = arguments
        .iter()
        .any(|argument| !argument.contains(' ') && argument.contains(word));
    places.retain(|place| is_argument || !matches!(place, Setting::CommandLine));
    match places[..] {
        [only] if word.len() >= 3 => Some(only),
        _ => None,
    }
}

pub(super) fn bad_flag(inputs: &Inputs<'_>, flag: &str) -> Option<Explanation> {
    let bare = flag.trim_start_matches('-');
    let spellings = [format!("--{bare}"), format!("-{bare}"), flag.to_owned()];
    let image = inputs.container.written().image();

    let (written, place) = spellings
        .iter()
        .find_map(|spelling| Some((spelling, inputs.where_is(spelling)?)))?;
    let fix =
        format!("Correct or remove {written} in {place}, or use a version of {image} that has it.");
    Some(Explanation::new(Support::Confirmed, fix))
}

pub(super) fn heap_full(inputs: &Inputs<'_>, sign: &Sign) -> Explanation {
    const FLAGS: [&str; 4] = [
        "--max-old-space-size",
        "--max_old_space_size",
        "-Xmx",
        "-XX:MaxRAMPercentage",
    ];
    let limit = inputs.container.written().written_memory_limit();
    let within = limit.map_or_else(String::new, |limit| {
        format!(" Keep it below the container's memory limit of {limit}, or raise that too.")
    });

    let values = inputs.own_variables().map(Variable::text);
    let settings = inputs.container.command_line().into_iter().chain(values);
    let flag = settings
        .flat_map(str::split_whitespace)
        .find(|word| FLAGS.iter().any(|flag| word.starts_with(flag)));
    match flag {
        Some(flag) => {
            let fix = format!(
                "Raise {}{}.{within}",
                summary(flag),
                inputs.in_place_of(flag)
            );
            Explanation::new(Support::Confirmed, fix)
        }
        None => Explanation::new(
            Support::Spec,
            format!("{}{within}", sign.advice.unwrap_or_default()),
        ),
    }
}
