//! Reads a page of a list one object at a time. Parsed whole, it would take ten times its size in memory.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// Hands each item to `take`, and returns the list's `metadata`.
pub(super) fn read(body: &[u8], take: &mut dyn FnMut(Value)) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_slice(body);
    let metadata = parser.deserialize_map(Page(take))?;
    parser.end()?;
    Ok(metadata)
}

struct Page<'a>(&'a mut dyn FnMut(Value));

impl<'de> Visitor<'de> for Page<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Value, A::Error> {
        let mut metadata = Value::Null;
        while let Some(name) = fields.next_key::<String>()? {
            match name.as_str() {
                "items" => fields.next_value_seed(Items(self.0))?,
                "metadata" => metadata = fields.next_value()?,
                _ => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        Ok(metadata)
    }
}

struct Items<'a>(&'a mut dyn FnMut(Value));

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the items of a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            (self.0)(item);
        }
        Ok(())
    }

    /// An empty list of metadata has `items: null`.
    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn items_and_metadata(body: &str) -> Option<(Vec<Value>, Value)> {
        let mut items = Vec::new();
        let metadata = read(body.as_bytes(), &mut |item| items.push(item)).ok()?;
        Some((items, metadata))
    }

    #[test]
    fn the_metadata_may_follow_the_items_as_it_does_for_custom_resources() {
        let body =
            r#"{"items": [{"a": 1}, {"b": 2}], "kind": "List", "metadata": {"continue": "x"}}"#;
        let items = vec![json!({"a": 1}), json!({"b": 2})];
        assert_eq!(
            items_and_metadata(body),
            Some((items, json!({"continue": "x"})))
        );
        assert_eq!(
            items_and_metadata(r#"{"items": null}"#),
            Some((Vec::new(), Value::Null))
        );
    }

    #[test]
    fn a_reply_that_is_cut_short_or_no_list_is_an_error() {
        for body in [
            r#"{"items": [{"a": 1}"#,
            r#"{"items": 3}"#,
            "[]",
            "{} x",
            "",
        ] {
            assert_eq!(items_and_metadata(body), None, "{body}");
        }
    }
}
