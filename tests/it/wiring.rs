//! Wiring that is plainly broken is a warning.
