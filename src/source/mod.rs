//! Files, downloads, archives, mirrors and the catalog.
