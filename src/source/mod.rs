//! Getting at files wherever they are: on disk, in archives, behind addresses, in mirrors and in the catalog.

pub(crate) mod address;
pub(crate) mod archive;
pub(crate) mod catalog;
mod choice;
pub(crate) mod digest;
mod download;
mod error;
pub(crate) mod file;
mod folder;
mod http;
mod mirror;
mod run;
pub(crate) mod tool;
pub(crate) mod tree;

pub(crate) use choice::Choice;
pub(crate) use download::{DownloadOptions, Downloader};
pub(crate) use error::{cannot, invalid, unknown};
pub(crate) use folder::{Files, Folder};
pub(crate) use http::follow_redirect;
pub(crate) use run::RunContext;
