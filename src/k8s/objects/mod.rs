//! Views of the other built-in kinds that diagnosis reads.
