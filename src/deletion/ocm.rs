//! What `clean`, `unjoin` and the commands for works and add-ons may delete.
