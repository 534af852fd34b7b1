//! What is deleted, what is kept, and how both are told.
