//! One view of two kinds of schema: Kubernetes' own, from a compact table, and those in CRDs.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::Value;

use crate::json::Json;

/// After the version, a line for each type: its name, then `field:type` pairs. A kind is named
/// `apiVersion/Kind`. `[keys]type` is a list and `{}type` a map. A test makes the table from a real
/// API server.
const TABLE: &str = include_str!("../kubernetes.schema");

type Fields = Vec<(&'static str, &'static str)>;

static TYPES: LazyLock<HashMap<&'static str, Fields>> =
    LazyLock::new(|| TABLE.lines().skip(1).filter_map(parse_type).collect());

fn parse_type(line: &'static str) -> Option<(&'static str, Fields)> {
    let mut words = line.split(' ');
    let name = words.next()?;
    Some((
        name,
        words.filter_map(|field| field.split_once(':')).collect(),
    ))
}

/// The Kubernetes version that the table is from, such as `1.34`.
pub(in crate::preflight) fn version() -> &'static str {
    TABLE.lines().next().unwrap_or_default()
}

/// The group and the kind of a CRD's objects.
pub(in crate::preflight) fn kind_defined_by(crd: &Value) -> (&str, &str) {
    (crd.text("spec.group"), crd.text("spec.names.kind"))
}

/// The schema of an object, or of one of its fields.
#[derive(Clone, Copy)]
pub(in crate::preflight) enum Schema<'a> {
    BuiltIn(&'a str),
    Custom(&'a Value),
    /// A custom resource, or an object embedded in one: it has `apiVersion`, `kind` and `metadata`
    /// unasked.
    Resource(&'a Value),
}

/// The type of value that a schema asks for.
pub(in crate::preflight) enum Shape<'a> {
    Any,
    Text,
    Base64,
    Integer,
    Number,
    Boolean,
    IntOrText,
    Quantity,
    /// With the fields that tell its entries apart, if any.
    List(Schema<'a>, Vec<&'a str>),
    Map(Schema<'a>),
    Fields,
}

const ANY: Schema<'static> = Schema::BuiltIn("any");

impl<'a> Schema<'a> {
    pub fn built_in(object: &Value) -> Option<Self> {
        let name = format!("{}/{}", object.api_version(), object.kind());
        TYPES
            .get_key_value(name.as_str())
            .map(|(name, _)| Self::BuiltIn(name))
    }

    pub fn in_crd(crd: &'a Value, api_version: &str) -> Option<Self> {
        let name = api_version.rsplit('/').next()?;
        let version = crd
            .items("spec.versions")
            .iter()
            .find(|version| version.text("name") == name)?;
        let schema = version.at("schema.openAPIV3Schema");
        let is_enforced = schema.is_object() && !crd.is_true("spec.preserveUnknownFields");
        is_enforced.then_some(Self::Resource(schema))
    }

    fn custom(schema: &'a Value) -> Self {
        if schema.is_true("x-kubernetes-embedded-resource") {
            Self::Resource(schema)
        } else {
            Self::Custom(schema)
        }
    }

    /// The OpenAPI keywords, which only a CRD's schema has.
    pub fn keywords(self) -> &'a Value {
        match self {
            Self::BuiltIn(_) => &Value::Null,
            Self::Custom(schema) | Self::Resource(schema) => schema,
        }
    }

    pub fn shape(self) -> Shape<'a> {
        let schema = self.keywords();
        let name = match self {
            Self::BuiltIn(name) => name,
            _ if schema.is_true("x-kubernetes-int-or-string") => "int-or-string",
            _ => schema.text("type"),
        };

        match name {
            "string" => Shape::Text,
            "base64" => Shape::Base64,
            "integer" => Shape::Integer,
            "number" => Shape::Number,
            "boolean" => Shape::Boolean,
            "int-or-string" => Shape::IntOrText,
            "quantity" => Shape::Quantity,
            "array" => Shape::List(
                Self::custom(schema.at("items")),
                schema.texts("x-kubernetes-list-map-keys").collect(),
            ),
            "object"
                if schema.at("additionalProperties").is_object()
                    && !matches!(self, Self::Resource(_)) =>
            {
                Shape::Map(Self::custom(schema.at("additionalProperties")))
            }
            "object" => Shape::Fields,
            _ => shape_in_table(name),
        }
    }

    /// The fields that must be written, since the server does not fill them in.
    pub fn required_without_default(self) -> impl Iterator<Item = &'a str> {
        self.keywords().texts("required").filter(move |name| {
            let field = self.field(name);
            field.is_some_and(|field| field.keywords().at("default").is_null())
        })
    }

    /// `None` for a field that the schema does not allow.
    pub fn field(self, name: &str) -> Option<Self> {
        let schema = self.keywords();
        match (self, name) {
            (Self::BuiltIn(own), _) => TYPES
                .get(own)?
                .iter()
                .find(|(field, _)| *field == name)
                .map(|(_, kind)| Self::BuiltIn(kind)),
            (Self::Resource(_), "apiVersion" | "kind") => Some(Self::BuiltIn("string")),
            (Self::Resource(_), "metadata") => Some(Self::BuiltIn("meta.v1.ObjectMeta")),
            _ => {
                let is_open = schema.is_true("x-kubernetes-preserve-unknown-fields")
                    || !schema.at("additionalProperties").is_null();
                schema
                    .at("properties")
                    .get(name)
                    .map(Self::custom)
                    .or(is_open.then_some(ANY))
            }
        }
    }

    /// The fields that it declares.
    pub fn names(self) -> Vec<&'a str> {
        let declared = self
            .keywords()
            .entries("properties")
            .map(|(name, _)| name.as_str());
        match self {
            Self::BuiltIn(own) => TYPES
                .get(own)
                .into_iter()
                .flatten()
                .map(|(name, _)| *name)
                .collect(),
            Self::Custom(_) => declared.collect(),
            Self::Resource(_) => declared
                .filter(|name| *name != "metadata")
                .chain(["metadata"])
                .collect(),
        }
    }
}

/// A map, a list or a named type, as the table spells them.
fn shape_in_table(name: &str) -> Shape<'_> {
    if let Some(entry) = name.strip_prefix("{}") {
        Shape::Map(Schema::BuiltIn(entry))
    } else if let Some((keys, entry)) = name.strip_prefix('[').and_then(|list| list.split_once(']'))
    {
        Shape::List(Schema::BuiltIn(entry), keys.split_terminator(',').collect())
    } else if TYPES.contains_key(name) {
        Shape::Fields
    } else {
        Shape::Any
    }
}
