//! Bytes to objects, each remembering its file and line.

mod document;
mod encoding;
mod hint;
mod lines;
mod object;
mod objects;
mod outline;
mod read;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use document::{Rendered, Typing};
pub(crate) use encoding::decode;
pub(crate) use object::Object;
pub(crate) use outline::{Outline, Unquoted};
pub(crate) use read::{FileRead, MAX_BYTES, Reader, parse, too_large};
pub(crate) use stream::{parse_kubeconfig, parse_lenient, parse_rendered_values, parse_values};
pub(crate) use write::{to_literal_yaml_documents, to_yaml, to_yaml_documents};

// They live below `finding`, which this module imports, but whoever handles objects finds them here.
pub(crate) use crate::identity::{ObjectKey, Origin};
pub(crate) use crate::json::{Json, each_string};
