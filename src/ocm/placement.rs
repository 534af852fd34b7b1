//! Placements: from flags to the object, and the clusters that one has chosen.

use serde_json::{Value, json};

use super::{BINDINGS, DECISIONS, PLACEMENTS, new_object};
use crate::cluster::{Cluster, Filter};
use crate::failure::{Exit, Failure, Result};
use crate::manifest::Json;
use crate::text;

#[derive(Clone, clap::Args)]
pub(crate) struct PlacementOptions {
    /// How many clusters to choose [default: all that match]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true, value_parser = clap::value_parser!(i32).range(0..))]
    count: i32,
    /// Choose among these sets, which must be bound to the namespace
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    clustersets: Vec<String>,
    /// A cluster must match one of these, such as env=prod,'zone in (a,b)'; put terms that must all hold in double quotes
    #[arg(long, value_name = "SELECTORS", value_parser = selectors)]
    label_selectors: Vec<Value>,
    /// Such as BuiltIn:Steady:3 or AddOn:RESOURCE:SCORE:2
    #[arg(long, value_name = "PRIORITIZER", value_delimiter = ',', value_parser = prioritizer)]
    prioritizers: Vec<Value>,
    /// Replace a placement of the same name
    #[arg(long)]
    overwrite: bool,
}

/// Splits at the commas that are outside parentheses and double quotes.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut enclosed) = (false, false);
    let is_separator = move |letter: char| {
        quoted ^= letter == '"';
        enclosed = (enclosed || letter == '(') && letter != ')';
        letter == ',' && !quoted && !enclosed
    };
    text.split(is_separator)
        .map(|term| term.trim().trim_matches('"'))
}

/// A list of label selectors.
fn selectors(text: &str) -> Result<Value, String> {
    let selector = |text| {
        let mut selector = json!({});
        terms(text).try_for_each(|term| {
            add_term(&mut selector, term).ok_or_else(|| format!("{term:?} is not a label selector"))
        })?;
        Ok(selector)
    };
    terms(text).map(selector).collect()
}

fn add_term(selector: &mut Value, term: &str) -> Option<()> {
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let (key, word) = head.trim().split_once(' ')?;
        let operator = [("in", "In"), ("notin", "NotIn")]
            .into_iter()
            .find(|(known, _)| *known == word.trim())?
            .1;
        (
            key,
            operator,
            list.strip_suffix(')')?.split(',').map(str::trim).collect(),
        )
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", vec![value.trim()])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, "=", vec![value.trim()])
    } else {
        term.strip_prefix('!')
            .map_or((term, "Exists", vec![]), |key| {
                (key, "DoesNotExist", vec![])
            })
    };
    let key = key.trim();
    let is_plain = |word: &str| {
        word.chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "-_./".contains(letter))
    };
    if key.is_empty() || !is_plain(key) || !values.iter().all(|value| is_plain(value)) {
        return None;
    }
    if operator == "=" {
        selector
            .map_mut("matchLabels")
            .insert(key.to_owned(), json!(values.first()));
        return Some(());
    }
    let mut expression = json!({"key": key, "operator": operator});
    if !values.is_empty() {
        expression.set("values", values);
    }
    selector.set(
        "matchExpressions",
        [selector.items("matchExpressions"), &[expression]].concat(),
    );
    Some(())
}

fn prioritizer(text: &str) -> Result<Value, String> {
    let wrong = || {
        "write it as BuiltIn:NAME:WEIGHT or AddOn:RESOURCE:SCORE:WEIGHT, with a weight from -10 to 10".to_owned()
    };
    let (coordinate, weight) = match text.split(':').collect::<Vec<_>>().as_slice() {
        ["BuiltIn", name, weight] => (json!({"type": "BuiltIn", "builtIn": name}), *weight),
        ["AddOn", resource, score, weight] => (
            json!({"type": "AddOn", "addOn": {"resourceName": resource, "scoreName": score}}),
            *weight,
        ),
        _ => return Err(wrong()),
    };
    let weight = weight
        .parse::<i32>()
        .ok()
        .filter(|weight| (-10..=10).contains(weight))
        .ok_or_else(wrong)?;
    Ok(json!({"scoreCoordinate": coordinate, "weight": weight}))
}

pub(crate) async fn create(
    hub: &Cluster,
    namespace: &str,
    name: &str,
    options: &PlacementOptions,
    dry_run: bool,
) -> Result<Vec<String>> {
    for set in &options.clustersets {
        if hub.get(&BINDINGS, Some(namespace), set).await?.is_none() {
            let command = text::shell_words([
                "hubwright",
                "clusterset",
                "bind",
                set,
                "--namespace",
                namespace,
            ]);
            return Err(Failure::new(
                Exit::Failed,
                format!("Clusterset {set} is not bound to {namespace}."),
            )
            .fix(format!("Bind it first:\n  {command}")));
        }
    }
    let selectors = options
        .label_selectors
        .iter()
        .flat_map(|list| list.items(""));
    let predicates: Vec<Value> = selectors
        .map(|selector| json!({"requiredClusterSelector": {"labelSelector": selector}}))
        .collect();
    // In a patch, null removes what an earlier placement had.
    let mut spec = json!({
        "clusterSets": (!options.clustersets.is_empty()).then_some(&options.clustersets),
        "numberOfClusters": (options.count > 0).then_some(options.count),
        "predicates": (!predicates.is_empty()).then_some(predicates),
        "prioritizerPolicy": (!options.prioritizers.is_empty()).then(|| json!({"mode": "Additive", "configurations": options.prioritizers})),
    });
    let Some(existing) = hub.get(&PLACEMENTS, Some(namespace), name).await? else {
        spec.map_mut("").retain(|_, value| !value.is_null());
        super::create(
            hub,
            &PLACEMENTS,
            &new_object(&PLACEMENTS, Some(namespace), name, spec),
            dry_run,
        )
        .await?;
        return Ok(vec![format!(
            "Placement '{name}' has been created in '{namespace}' namespace"
        )]);
    };
    if !options.overwrite {
        return Err(Failure::new(
            Exit::Failed,
            format!("Placement {name} already exists in {namespace}."),
        )
        .fix("To replace it, add --overwrite."));
    }
    for (key, _) in existing.entries("spec") {
        spec.map_mut("").entry(key).or_insert(Value::Null);
    }
    if !dry_run {
        hub.merge_patch(&PLACEMENTS, Some(namespace), name, &json!({"spec": spec}))
            .await?;
    }
    Ok(vec![format!(
        "Placement '{name}' of '{namespace}' namespace has been updated"
    )])
}

/// The clusters that a placement has chosen, or `None` if the hub has not decided yet.
pub(crate) async fn chosen(hub: &Cluster, placement: &Value) -> Result<Option<Vec<String>>> {
    let own = Filter::labels(format!(
        "cluster.open-cluster-management.io/placement={}",
        placement.name()
    ));
    let decisions = hub.list(&DECISIONS, placement.namespace(), &own).await?;
    let names = decisions
        .iter()
        .flat_map(|decision| decision.items("status.decisions"))
        .map(|entry| entry.text("clusterName").to_owned());
    let names: Vec<String> = names.collect();
    let is_settled = placement
        .int("status.numberOfSelectedClusters")
        .is_none_or(|count| usize::try_from(count) == Ok(names.len()));
    Ok((!decisions.is_empty() && is_settled).then_some(names))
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
