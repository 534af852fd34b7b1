//! An upgrade ends where a fresh install would.
