//! Wiring that is plainly broken, although every pod may be ready.
