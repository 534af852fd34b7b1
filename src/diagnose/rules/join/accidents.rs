//! What people put into a pod's inputs by accident, and cannot see: line endings, white space, quotes, placeholders.

use percent_encoding::percent_decode_str;

use crate::diagnose::log::{Problem, Record, mention};
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{File, Inputs, Setting, Source, Variable};

/// Something about a value that its author cannot have meant.
#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    Newline,
    CarriageReturn,
    Space,
    Quotes,
}

impl Flaw {
    fn of(value: &str) -> Option<Self> {
        let core = value.trim();
        // A certificate or a script ends with a newline, as it should.
        if core.is_empty() || core.contains('\n') {
            return None;
        }
        let is_quoted = ['"', '\''].iter().any(|mark| {
            let inner = core
                .strip_prefix(*mark)
                .and_then(|rest| rest.strip_suffix(*mark));
            inner.is_some_and(|inner| !inner.contains(*mark))
        });

        if value.contains('\r') {
            Some(Self::CarriageReturn)
        } else if value.ends_with('\n') {
            Some(Self::Newline)
        } else if core != value {
            Some(Self::Space)
        } else {
            is_quoted.then_some(Self::Quotes)
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Newline => "ends with a newline",
            Self::CarriageReturn => "ends with a Windows line ending",
            Self::Space => "has a space at its start or end",
            Self::Quotes => "has quotation marks as a part of it",
        }
    }
}

fn explain_flaw(inputs: &Inputs<'_>, variable: &Variable, flaw: Flaw) -> Explanation {
    let hint = match flaw {
        Flaw::Newline if variable.is_secret() => {
            " `echo` adds one before base64; use `echo -n`, or stringData."
        }
        Flaw::Newline => " A YAML block that starts with | adds one; |- does not.",
        _ => "",
    };
    let place = inputs.describe(Setting::Variable(variable));
    let reason = format!("the value of {} {}", variable.name, flaw.description());
    Explanation::new(
        Support::Confirmed,
        format!("Correct the value in {place}.{hint}"),
    )
    .because(reason)
}

/// For a password that a server has rejected.
pub(super) fn in_password(inputs: &Inputs<'_>, variable: &Variable) -> Option<Explanation> {
    if let Some(reference) = used_too_early(inputs, variable) {
        return explain_reference(inputs, Setting::Variable(variable), reference);
    }
    let flaw = Flaw::of(variable.text())?;
    // Quotation marks may be meant.
    let explanation = explain_flaw(inputs, variable, flaw);
    Some(if flaw == Flaw::Quotes {
        explanation.unconfirmed()
    } else {
        explanation
    })
}

/// An accident that this very error shows.
pub(super) fn behind(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    let script = inputs
        .files
        .iter()
        .find(|file| has_windows_endings(file) && is_run(inputs, file, &said));
    if let Some(script) = script {
        return Some(windows_endings(inputs, script));
    }

    let is_about_a_value = record
        .signs()
        .iter()
        .any(|sign| sign.problem != Problem::Refused);
    for variable in inputs.own_variables() {
        if is_about_a_value
            && let Some(flaw) = Flaw::of(variable.text())
            && shows_flaw(&said, variable.text())
        {
            return Some(explain_flaw(inputs, variable, flaw));
        }
    }
    unexpanded(inputs, &said)
}

/// Whether the error holds the value with its flaw, however the program writes a line ending.
fn shows_flaw(said: &str, value: &str) -> bool {
    let core = value.trim();
    if core == value || value.contains(' ') {
        return said.contains(value)
            && (core == value
                || mention::quoted(said).contains(&value)
                || said.contains(&format!("{value}:")));
    }
    let mut rests = mention::after_each(said, core).into_iter();
    rests.any(|rest| {
        rest.is_empty()
            || ["\n", "\\n", "\\r", "%0a", "%0A"]
                .iter()
                .any(|end| rest.starts_with(end))
    })
}

fn has_windows_endings(file: &File) -> bool {
    let is_shell = file.path.ends_with(".sh")
        || file
            .text
            .lines()
            .next()
            .is_some_and(|first| first.starts_with("#!") && first.ends_with("sh"));
    is_shell && file.text.contains("\r\n")
}

fn is_run(inputs: &Inputs<'_>, file: &File, said: &str) -> bool {
    let command = inputs.container.command_line().join(" ");
    mention::has_word(&command, file.name()) || mention::has_word(said, file.name())
}

pub(in crate::diagnose::rules) fn windows_endings(inputs: &Inputs<'_>, file: &File) -> Explanation {
    let reason = format!(
        "{} in {} has Windows line endings (CRLF)",
        file.key, file.holder
    );
    let holder = inputs.context.placed(&file.holder);
    let fix = format!(
        "Convert {} in {holder} to LF line endings, as dos2unix does.",
        file.key
    );
    Explanation::new(Support::Confirmed, fix).because(reason)
}

/// `$(NAME)`, `${NAME}` or `$NAME`.
#[derive(Clone, Copy)]
struct Reference<'t> {
    whole: &'t str,
    name: &'t str,
}

fn references_in(text: &str) -> impl Iterator<Item = Reference<'_>> {
    let starts = text.match_indices('$').take(20);
    starts.filter_map(|(start, _)| {
        let from_dollar = text.get(start..)?;
        let inner = from_dollar.trim_start_matches(['$', '(', '{']);
        let name = inner
            .split(|c: char| !c.is_ascii_uppercase() && !c.is_ascii_digit() && c != '_')
            .next()?;

        let opening = from_dollar.len() - inner.len();
        let closing = usize::from(opening > 1);
        let whole = from_dollar.get(..opening + name.len() + closing)?;
        (name.len() >= 2 && name.starts_with(char::is_alphabetic))
            .then_some(Reference { whole, name })
    })
}

/// A reference to a variable that `env` lists only further down, which Kubernetes leaves as it is.
fn used_too_early<'v>(inputs: &Inputs<'_>, variable: &'v Variable) -> Option<Reference<'v>> {
    let listed = |name: &str| {
        inputs
            .container
            .written()
            .env()
            .position(|other| other.name() == name)
    };
    let own = listed(&variable.name)?;
    references_in(variable.text()).find(|reference| {
        variable.source == Source::Spec
            && reference.whole.starts_with("$(")
            && listed(reference.name).is_some_and(|place| place > own)
    })
}

/// A reference that reached the program as it was written. URL parsers change its letter case, or escape it.
fn unexpanded(inputs: &Inputs<'_>, said: &str) -> Option<Explanation> {
    let said = percent_decode_str(said).decode_utf8_lossy().to_lowercase();
    let in_variables = inputs
        .own_variables()
        .map(|variable| (Setting::Variable(variable), variable.text()));
    // In a shell script it is expanded, so the program is only naming it.
    let arguments = inputs.container.command_line().into_iter();
    let in_arguments = arguments
        .filter(|word| !word.contains(' '))
        .map(|word| (Setting::CommandLine, word));

    in_variables
        .chain(in_arguments)
        .find_map(|(setting, text)| {
            let mut references = references_in(text);
            let shown =
                references.find(|reference| said.contains(&reference.whole.to_lowercase()))?;
            explain_reference(inputs, setting, shown)
        })
}

fn explain_reference(
    inputs: &Inputs<'_>,
    setting: Setting<'_>,
    Reference { whole, name }: Reference<'_>,
) -> Option<Explanation> {
    // A bare dollar sign in a Secret is more likely a part of a password.
    if matches!(setting, Setting::Variable(variable) if variable.is_secret())
        && !whole.ends_with([')', '}'])
    {
        return None;
    }

    let place = inputs.describe(setting);
    let is_in_holder = matches!(
        setting,
        Setting::Variable(Variable {
            source: Source::Key { .. },
            ..
        })
    );
    let fix = if is_in_holder {
        format!(
            "Kubernetes expands nothing in a ConfigMap or Secret. Write the value itself in {place}."
        )
    } else if inputs.variable(name).is_none() {
        format!(
            "Define {name} in the env of container {}, and write it as $({name}) in {place}.",
            inputs.container.name()
        )
    } else if whole.starts_with("$(") {
        format!("Move {name} above {place}. Only earlier variables are expanded.")
    } else {
        format!("Write $({name}) in {place}. Only a shell expands {whole}.")
    };
    Some(
        Explanation::new(Support::Confirmed, fix)
            .because(format!("it is given {whole} as written, and not its value")),
    )
}

/// For a failure that nothing explains: what looks accidental, whether or not it is to blame.
pub(in crate::diagnose::rules) fn remarks(inputs: &Inputs<'_>) -> Vec<String> {
    let mut remarks = Vec::new();
    for variable in inputs.own_variables() {
        if let Some(flaw) = Flaw::of(variable.text()) {
            let place = inputs.describe(Setting::Variable(variable));
            remarks.push(format!("A value {}: see {place}.", flaw.description()));
        }
        if let Some(Reference { whole, name }) = used_too_early(inputs, variable) {
            remarks.push(format!(
                "{} holds {whole} as written, because {name} is listed after it.",
                variable.name
            ));
        }
    }
    for file in &inputs.files {
        if file.text.contains("\r\n") {
            remarks.push(format!(
                "{} in {} has Windows line endings.",
                file.key, file.holder
            ));
        }
    }
    remarks.truncate(2);
    remarks
}
