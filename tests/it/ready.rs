//! `install`, `wait` and `status` agree on what is ready.
