//! From a file and line in an error to the ConfigMap or Secret that holds them.

use super::paths::folder_of;
use super::values;
use crate::diagnose::log::{Problem, Record, mention};
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{File, Inputs, Setting, base_name, quote_line};

/// Whether the text names this mounted file, and not another of the same name.
fn is_named(file: &File, text: &str) -> bool {
    let namesake = format!("/{}", file.name());
    let is_elsewhere = mention::paths(text)
        .iter()
        .any(|path| path.ends_with(&namesake));
    let is_distinctive = file.name().contains('.');
    mention::has_word(text, &file.path)
        || (is_distinctive && !is_elsewhere && mention::has_word(text, file.name()))
}

fn named_files<'i>(inputs: &'i Inputs<'_>, text: &str) -> Vec<&'i File> {
    let files = inputs.files.iter();
    files.filter(|file| is_named(file, text)).collect()
}

fn correct_line(inputs: &Inputs<'_>, file: &File, number: usize, support: Support) -> Explanation {
    let place = inputs.describe(Setting::Line(file, number));
    Explanation::new(support, format!("Correct {place}.")).remarks(quote_line(file, number))
}

/// The error points at a line: by the file's name and a number, or by quoting it.
pub(super) fn named_line(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    let (file, number) =
        line_of_named_file(inputs, &said).or_else(|| quoted_line(inputs, &said))?;
    file.line(number)?;

    // A script's line may fail for want of something that is yet to come.
    let is_run =
        file.text.starts_with("#!") || [".sh", ".sql"].iter().any(|end| file.path.ends_with(end));
    let support = if is_run {
        Support::Spec
    } else {
        Support::Confirmed
    };
    Some(correct_line(inputs, file, number, support).remarks(values::foreign_unit(&said)))
}

/// A line that is valid, but not there. At the top level of a file, the file itself is often in the wrong place.
pub(super) fn misplaced(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let (file, number) = line_of_named_file(inputs, &record.said())?;
    let line = file.line(number)?;
    let place = inputs.describe(Setting::Line(file, number));
    let folder = folder_of(&file.path);
    let home = folder_of(folder);
    let is_included = folder.ends_with(".d") || folder.ends_with("-enabled");
    let stem = file.name().split('.').next().unwrap_or_default();

    let fix = if line.starts_with([' ', '\t']) {
        format!("Move {place} to the block where it belongs, or remove it.")
    } else if is_included {
        let main = if stem == base_name(home) {
            format!("at {home}/{}", file.name())
        } else {
            "over that main file".to_owned()
        };
        format!(
            "The files in {folder} are included in the middle of a main file. If this one is a whole configuration, \
             mount it {main}, with subPath: {}. Otherwise move or remove {place}.",
            file.key
        )
    } else if stem == base_name(folder) {
        format!(
            "This looks like the main file. If it holds only a part, mount it in a folder that the image's own includes, \
             such as {folder}/conf.d. Otherwise move or remove {place}."
        )
    } else {
        format!("Move {place} to the block where it belongs, or remove it.")
    };
    Some(Explanation::new(Support::Confirmed, fix).remarks(quote_line(file, number)))
}

fn line_of_named_file<'i>(inputs: &'i Inputs<'_>, said: &str) -> Option<(&'i File, usize)> {
    named_files(inputs, said).into_iter().find_map(|file| {
        let beside_name = mention::lines_of(said, file.name()).first().copied();
        let by_word =
            mention::quoted(said)
                .into_iter()
                .find_map(|word| match file.lines_with(word)[..] {
                    [only] => Some(only),
                    _ => None,
                });
        Some((
            file,
            beside_name.or(mention::line_number(said)).or(by_word)?,
        ))
    })
}

/// The error gives a line's number but no file, so the text of that line must be there too.
fn quoted_line<'i>(inputs: &'i Inputs<'_>, said: &str) -> Option<(&'i File, usize)> {
    let number = mention::line_number(said)?;
    let file = inputs.files.iter().find(|file| {
        let line = file.line(number).unwrap_or_default().trim();
        line.len() >= 4 && said.contains(line)
    })?;
    Some((file, number))
}

/// The error names a mounted file but no line of it, or a line of the one file that the program parses.
pub(super) fn named_file(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let said = record.said();
    if let Some(file) = named_files(inputs, &said).first() {
        let holder = inputs.context.placed(&file.holder);
        let fix = format!(
            "Correct {} in {holder}, which is mounted as {}.",
            file.key, file.path
        );
        return Some(Explanation::new(Support::Spec, fix));
    }

    record.sign(Problem::BadValue)?;
    let number = mention::line_number(&said)?;
    // The files that a trace runs through are the program, not what it reads.
    let mut read = inputs.files.iter().filter(|file| {
        file.line(number).is_some()
            && !is_named(file, &record.whole)
            && !inputs.places_of(&file.path).is_empty()
    });
    match (read.next(), read.next()) {
        (Some(file), None) => {
            let place = inputs.describe(Setting::Line(file, number));
            let fix = format!(
                "The error names no file, and only one that it is given fits. Correct {place}, or the line before."
            );
            Some(Explanation::new(Support::Spec, fix).remarks(quote_line(file, number)))
        }
        _ => None,
    }
}

/// The innermost frame of the record's trace that lies in a mounted file.
pub(super) fn own_frame<'i>(inputs: &'i Inputs<'_>, record: &Record) -> Option<(&'i File, usize)> {
    let mut lines: Vec<&str> = record.whole.lines().collect();
    // Python prints the innermost frame last, and the others print it first.
    if record.whole.contains("Traceback (most recent call last)") {
        lines.reverse();
    }
    lines.into_iter().find_map(|line| {
        let file = *named_files(inputs, line).first()?;
        Some((file, *mention::lines_of(line, file.name()).first()?))
    })
}

/// The program's own code is mounted, and the trace runs through it.
pub(super) fn raised_at(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let (file, number) = own_frame(inputs, record)?;
    let place = inputs.describe(Setting::Line(file, number));
    let fix = format!("It fails at {place}. Correct that line, or what it is given.");
    let explanation = Explanation::new(Support::Spec, fix).remarks(quote_line(file, number));
    Some(explanation.remarks(values::supplier(inputs, record)))
}

pub(super) fn no_final_newline(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let named = named_files(inputs, &record.said());
    let file = named.into_iter().find(|file| !file.text.ends_with('\n'))?;
    let fix = format!(
        "End {} in {} with a newline. In YAML, start the block with | and not with |-.",
        file.key,
        inputs.context.placed(&file.holder)
    );
    Some(Explanation::new(Support::Confirmed, fix))
}
