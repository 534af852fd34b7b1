//! clusteradm's spelling of a placement's label selectors and prioritizers.

use serde_json::{Value, json};

use crate::json::Json;

/// Splits at the commas that are outside parentheses and double quotes.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut quoted = false;
    let mut enclosed = false;
    text.split(move |letter: char| {
        quoted ^= letter == '"';
        enclosed = (enclosed || letter == '(') && letter != ')';
        letter == ',' && !quoted && !enclosed
    })
    .map(|term| term.trim().trim_matches('"'))
}

/// A list of label selectors.
pub(crate) fn selectors(text: &str) -> Result<Value, String> {
    terms(text).map(selector).collect()
}

fn selector(text: &str) -> Result<Value, String> {
    let mut selector = json!({});
    for written in terms(text) {
        let term = Term::parse(written).filter(Term::is_plain);
        term.ok_or_else(|| format!("{written:?} is not a label selector"))?
            .add_to(&mut selector);
    }
    Ok(selector)
}

/// One requirement of a selector.
struct Term<'a> {
    key: &'a str,
    /// As `matchExpressions` names it. `None` for equality.
    operator: Option<&'static str>,
    values: Vec<&'a str>,
}

impl<'a> Term<'a> {
    fn new(key: &'a str, operator: Option<&'static str>, values: &[&'a str]) -> Self {
        let values = values.iter().map(|value| value.trim()).collect();
        Self {
            key: key.trim(),
            operator,
            values,
        }
    }

    fn parse(term: &'a str) -> Option<Self> {
        if let Some((head, list)) = term.split_once('(') {
            let (key, word) = head.trim().split_once(' ')?;
            let operator = match word.trim() {
                "in" => "In",
                "notin" => "NotIn",
                _ => return None,
            };
            let values: Vec<&str> = list.strip_suffix(')')?.split(',').collect();
            return Some(Self::new(key, Some(operator), &values));
        }

        Some(if let Some((key, value)) = term.split_once("!=") {
            Self::new(key, Some("NotIn"), &[value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            Self::new(key, None, &[value])
        } else if let Some(key) = term.strip_prefix('!') {
            Self::new(key, Some("DoesNotExist"), &[])
        } else {
            Self::new(term, Some("Exists"), &[])
        })
    }

    fn is_plain(&self) -> bool {
        let mut letters = self
            .values
            .iter()
            .chain([&self.key])
            .flat_map(|word| word.chars());
        !self.key.is_empty()
            && letters.all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter))
    }

    fn add_to(self, selector: &mut Value) {
        let Some(operator) = self.operator else {
            selector
                .map_mut("matchLabels")
                .insert(self.key.to_owned(), json!(self.values.first()));
            return;
        };

        let mut expression = json!({"key": self.key, "operator": operator});
        if !self.values.is_empty() {
            expression.set("values", self.values);
        }
        let mut expressions = selector.items("matchExpressions").to_vec();
        expressions.push(expression);
        selector.set("matchExpressions", expressions);
    }
}

/// `BuiltIn:NAME:WEIGHT` or `AddOn:RESOURCE:SCORE:WEIGHT`.
pub(crate) fn prioritizer(text: &str) -> Result<Value, String> {
    const WRONG: &str = "write it as BuiltIn:NAME:WEIGHT or AddOn:RESOURCE:SCORE:WEIGHT, with a weight from -10 to 10";
    let (what, weight) = text.rsplit_once(':').ok_or(WRONG)?;
    let coordinate = match what.split(':').collect::<Vec<_>>().as_slice() {
        ["BuiltIn", name] => json!({"type": "BuiltIn", "builtIn": name}),
        ["AddOn", resource, score] => {
            json!({"type": "AddOn", "addOn": {"resourceName": resource, "scoreName": score}})
        }
        _ => return Err(WRONG.into()),
    };
    match weight.parse::<i32>() {
        Ok(weight @ -10..=10) => Ok(json!({"scoreCoordinate": coordinate, "weight": weight})),
        _ => Err(WRONG.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_separate_alternatives_unless_quoted_or_in_a_list() {
        let expected = json!([
            {"matchLabels": {"env": "prod"}},
            {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a", "b"]}]},
            {"matchLabels": {"a.io/b": "c"}, "matchExpressions": [{"key": "old", "operator": "DoesNotExist"}]},
        ]);
        assert_eq!(
            selectors(r#"env=prod,zone in (a, b),"a.io/b==c,!old""#).unwrap(),
            expected
        );
        for bad in ["", "a b", "a in (b", "=c", "a near (b)"] {
            assert!(selectors(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_prioritizer_has_a_weight_in_range() {
        assert_eq!(
            prioritizer("BuiltIn:Steady:3").unwrap(),
            json!({"scoreCoordinate": {"type": "BuiltIn", "builtIn": "Steady"}, "weight": 3})
        );
        assert!(prioritizer("BuiltIn:Steady:11").is_err() && prioritizer("AddOn:a:1").is_err());
    }
}
