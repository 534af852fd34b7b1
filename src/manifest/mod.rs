//! Bytes to objects, each remembering its file and line.

mod json;
mod object;
pub(crate) mod pod;
pub(crate) mod quantity;

pub(crate) use json::Json;
pub(crate) use object::{Object, ObjectKey, Origin};
