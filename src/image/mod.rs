//! Image references, rewriting them, and asking registries about them.
