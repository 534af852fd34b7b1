//! A chart's files, for a package.

use super::chart::Chart;
use super::program::{Helm, command};
use crate::failure::Result;
use crate::source::{Files, Folder, file, invalid, tree};

impl Helm<'_> {
    /// Of a folder on disk, what `helm package` takes, so that `.helmignore` holds.
    pub async fn files_of(&self, chart: &Chart, stays_out: tree::Filter) -> Result<Files> {
        if !matches!(chart.folder, Folder::Disk(_)) {
            return tree::files_of(&chart.folder, stays_out);
        }
        let (scratch, label) = (file::scratch()?, chart.folder.label(""));
        let mut package = command(&["package", "--destination"]);
        package.arg(scratch.path());
        package.arg(chart.folder.on_disk(scratch.path())?);
        self.run(&mut package, &[], &label).await?;

        // Its archive has times in it, so only the files are kept.
        let made = tree::read(scratch.path(), |_| false)?.into_values().next();
        let archive = made.ok_or_else(|| invalid(&label, "helm made no archive of it"))?;
        tree::files_of(&Chart::in_package(&label, &archive)?.folder, stays_out)
    }
}
