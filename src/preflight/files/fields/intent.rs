//! What the author of an unknown field most likely meant.

use std::collections::VecDeque;

use serde_json::Value;

use super::schema::{Schema, Shape};
use super::walk::{Fault, Problem, faults};
use crate::text;

/// Enough to reach a container's probes from a CronJob. Schemas that refer to themselves would
/// never end.
const DEEPEST: usize = 6;
const MOST_VISITS: usize = 400;
/// Fields that nobody writes by hand, and so nobody meant.
const SET_BY_SERVER: [&str; 4] = [
    "status",
    "managedFields",
    "ownerReferences",
    "ephemeralContainers",
];

pub(in crate::preflight) enum Intent<'a> {
    Rename(&'a str),
    /// The path of the object that has such a field.
    Move(String),
}

/// A slip of one letter is likelier than a wrong level, and that is likelier than a looser likeness.
pub(in crate::preflight) fn guess_intent<'a>(fault: &Fault<'a>) -> Option<Intent<'a>> {
    let Problem::Unknown { name, around } = &fault.problem else {
        return None;
    };
    let (_, parent) = around.last()?;
    let alike = text::closest(name, parent.names());
    if let Some(alike) = alike
        && strsim::damerau_levenshtein(&alike.to_lowercase(), &name.to_lowercase()) <= 1
    {
        return Some(Intent::Rename(alike));
    }

    let home = nearest_home(name, fault.value, around);
    home.map(Intent::Move).or(alike.map(Intent::Rename))
}

/// An object in a schema, some levels below where a search began.
struct Place<'a> {
    depth: usize,
    path: String,
    schema: Schema<'a>,
}

/// The nearest place, down or up from where it stands, at which the field and its value would be
/// right.
fn nearest_home<'a>(
    name: &str,
    value: &'a Value,
    around: &[(String, Schema<'a>)],
) -> Option<String> {
    let mut homes = Vec::new();
    for (up, (path, schema)) in around.iter().rev().enumerate() {
        let start = Place {
            depth: 0,
            path: path.clone(),
            schema: *schema,
        };
        if let Some(home) = search_down(start, name, value) {
            // Going up and then down another branch is a longer guess than either alone.
            let detour = if up > 0 && home.depth > 0 { 2 } else { 0 };
            homes.push((up + home.depth + detour, home.path));
        }
    }

    let (_, path) = homes.into_iter().min_by_key(|(distance, _)| *distance)?;
    Some(path)
}

fn search_down<'a>(start: Place<'a>, name: &str, value: &'a Value) -> Option<Place<'a>> {
    let mut queue = VecDeque::from([start]);
    for _ in 0..MOST_VISITS {
        let place = queue.pop_front()?;
        if place.takes(name, value) {
            return Some(place);
        }
        if place.depth < DEEPEST {
            let children = place.schema.names().into_iter();
            queue.extend(children.filter_map(|child| place.child(child)));
        }
    }
    None
}

impl<'a> Place<'a> {
    fn takes(&self, name: &str, value: &'a Value) -> bool {
        self.schema.names().contains(&name)
            && self
                .schema
                .field(name)
                .is_some_and(|field| faults(value, field).is_empty())
    }

    /// `None` for a field that holds no further fields.
    fn child(&self, name: &str) -> Option<Self> {
        if SET_BY_SERVER.contains(&name) {
            return None;
        }
        let separator = if self.path.is_empty() { "" } else { "." };
        let mut path = format!("{}{separator}{name}", self.path);

        let field = self.schema.field(name)?;
        let schema = match field.shape() {
            Shape::Fields => field,
            Shape::List(entry, _) => {
                path += "[]";
                entry
            }
            _ => return None,
        };
        Some(Self {
            depth: self.depth + 1,
            path,
            schema,
        })
    }
}
