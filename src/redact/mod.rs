//! Keeps secrets out of everything that is shown: by their shape, by the name beside them, and by their exact value.

mod known;
mod names;
mod objects;
mod scrub;
mod settings;
mod shapes;
#[cfg(test)]
mod tests;

pub(crate) use known::{remember, remember_address};
pub(crate) use objects::{mask, mask_both, remember_from, remember_values};
pub(crate) use scrub::{scrub, scrub_quotation};

/// What is shown in the place of a secret.
pub(crate) const MASK: &str = "[redacted]";

/// Whose words a text is, which decides how much of it may be taken for a secret.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    /// Our own messages, which name objects and talk about secrets.
    Us,
    /// Another program's log, reply or configuration.
    Other,
}
