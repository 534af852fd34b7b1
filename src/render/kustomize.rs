//! Kustomizations, built by kustomize or kubectl.

use std::ffi::OsStr;

use tokio::process::Command;

use super::loader::Loader;
use crate::failure::Result;
use crate::manifest::Object;
use crate::source::{Folder, file, tool};

/// The names that a kustomization's file may have.
pub(super) const FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) async fn build_folder(loader: &mut Loader<'_>, folder: &Folder) -> Result<Vec<Object>> {
    let label = folder.label("");
    if let Folder::Disk(path) = folder {
        // Absolute, so that it cannot be taken for a flag or an address.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        return build(loader, path.as_os_str(), &label).await;
    }
    if loader.request.packed.is_some() {
        super::packed::refuse_remote_bases(folder)?;
    }
    let scratch = file::scratch()?;
    build(loader, folder.on_disk(scratch.path())?.as_os_str(), &label).await
}

/// `target` is a path or the address of a Git repository. Plugins and Helm stay off, as they are by default.
pub(super) async fn build(
    loader: &mut Loader<'_>,
    target: &OsStr,
    label: &str,
) -> Result<Vec<Object>> {
    for (program, verb) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(program);
        command.arg(verb).arg(target);
        if let Some(output) = tool::run(&mut command, &[], label, &loader.env.deadline()).await? {
            return loader.reader.read(&format!("{label} (rendered)"), &output);
        }
    }
    let how_to_get = "Install kubectl: https://kubernetes.io/docs/tasks/tools/";
    Err(tool::missing("kustomize or kubectl", label, how_to_get))
}
