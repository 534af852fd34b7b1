//! Where a value came from.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "from", rename_all = "kebab-case")]
pub(crate) enum Origin {
    File {
        /// As it was typed, without credentials.
        name: String,
        /// Absolute, or an address.
        path: String,
    },
    /// Such as `--set`.
    Flag {
        name: String,
    },
    /// The `values` of another bundle's `use`.
    Bundle {
        name: String,
    },
    Prompt,
    Generated,
    /// A record that does not say.
    #[serde(other)]
    Unknown,
}

impl Origin {
    /// Whether it gives all its values each time, so that one which it no longer has was taken out.
    pub fn is_document(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Bundle { .. })
    }

    /// A checkout may move between runs, and so may the working folder.
    pub fn is_same_document(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::File { name, path },
                Self::File {
                    name: other_name,
                    path: other_path,
                },
            ) => name == other_name || path == other_path,
            _ => self.is_document() && self == other,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { name, .. } if name == "-" => out.write_str("standard input"),
            Self::File { name, .. } | Self::Flag { name } => out.write_str(name),
            Self::Bundle { name } => write!(out, "bundle {name}"),
            Self::Prompt => out.write_str("prompt"),
            Self::Generated => out.write_str("generated"),
            Self::Unknown => out.write_str("an earlier run"),
        }
    }
}
