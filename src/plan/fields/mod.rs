//! Server-side apply's view of an object: paths to fields, sets of them, and how a manifest is merged in.

mod merge;
mod path;
mod set;

pub(super) use merge::{merge, merge_patch, unwanted};
pub(super) use path::{FieldPath, is_list_item, position};
pub(super) use set::FieldSet;
