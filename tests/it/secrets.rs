//! No secret is printed, and nothing else is altered.
