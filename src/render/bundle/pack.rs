//! A bundle's files, for a package. From a folder on disk, only those that it names for any values are taken.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::parse::{self, FILE};
use super::spec::ComponentSpec;
use crate::failure::Result;
use crate::manifest::{MAX_BYTES, too_large};
use crate::render::helm::{CHART_FILE, Chart, Helm};
use crate::render::packed;
use crate::source::file::confined;
use crate::source::{Choice, Files, Folder, address, cannot, invalid, tree};

/// Stands for each folder above the bundle's that it reaches through, so that their names are not in the package.
const ABOVE: &str = "_/";
const MAX_ABOVE: usize = 16;

/// The files, and the folder among them that has `bundle.yaml`.
pub(crate) async fn pack(
    helm: &Helm<'_>,
    folder: &Folder,
    stays_out: tree::Filter,
) -> Result<(Files, String)> {
    let Folder::Disk(path) = folder else {
        return Ok((tree::files_of(folder, stays_out)?, String::new()));
    };
    let base = path.canonicalize();
    let mut packer = Packer {
        helm,
        stays_out,
        base: base.map_err(|error| cannot("read", path, &error))?,
        files: Files::new(),
        size: 0,
        seen: BTreeSet::new(),
    };
    packer.add_bundle(Path::new("")).await?;

    let is_shared = |depth: &usize| {
        let prefix = ABOVE.repeat(*depth);
        packer.files.keys().all(|path| path.starts_with(&prefix))
    };
    let shared = (0..=MAX_ABOVE).rev().find(is_shared).unwrap_or(0);
    let prefix = ABOVE.repeat(shared);
    let files = packer.files.into_iter().map(|(path, bytes)| {
        let below = path.strip_prefix(&prefix).unwrap_or(&path);
        (below.to_owned(), bytes)
    });
    Ok((files.collect(), ABOVE.repeat(MAX_ABOVE - shared)))
}

/// Its paths are relative to the outermost bundle's folder, and may begin with `..`.
struct Packer<'a> {
    helm: &'a Helm<'a>,
    stays_out: tree::Filter,
    base: PathBuf,
    files: Files,
    size: usize,
    /// The bundles and kustomizations that have been added, by their own file.
    seen: BTreeSet<String>,
}

impl Packer<'_> {
    async fn add_bundle(&mut self, folder: &Path) -> Result<()> {
        if !self.seen.insert(key(&folder.join(FILE))?) {
            return Ok(());
        }
        self.add_file(&folder.join(FILE))?;
        let bundle = parse::read(&Folder::Disk(self.base.join(folder)))?;
        for component in &bundle.spec.components {
            self.add_component(folder, component).await?;
        }
        Ok(())
    }

    async fn add_component(&mut self, folder: &Path, spec: &ComponentSpec) -> Result<()> {
        for written in &spec.values_files {
            for path in self.matching(folder, written) {
                self.add_file(&path)?;
            }
        }
        if let Some(used) = spec.r#use.as_ref().filter(|used| used.contains('/')) {
            for path in self.matching(folder, used) {
                if self.base.join(&path).join(FILE).is_file() {
                    Box::pin(self.add_bundle(&path)).await?;
                }
            }
        }
        if let Some(helm) = &spec.helm
            && helm.repo.is_none()
            && !address::is_url(&helm.chart)
        {
            for path in self.matching(folder, &helm.chart) {
                self.add_chart(&path).await?;
            }
        }
        if spec.downloads() {
            return Ok(());
        }
        if let Some(written) = &spec.kustomize {
            for path in self.matching(folder, written) {
                self.add_kustomization(&path)?;
            }
        }
        self.add_chosen(folder, &spec.files)
    }

    fn add_chosen(&mut self, folder: &Path, patterns: &[String]) -> Result<()> {
        let (unwanted, wanted): (Vec<_>, Vec<_>) =
            patterns.iter().partition(|it| it.starts_with('!'));
        // What only some values take away stays.
        let unwanted = unwanted.iter().filter(|it| !it.contains('{'));
        let unwanted: Vec<_> = unwanted.map(|it| it.replacen('!', "", 1)).collect();
        let unwanted = Choice::new(&unwanted)?;

        for written in wanted {
            for path in self.matching(folder, written) {
                let inside = path.strip_prefix(folder).unwrap_or(&path);
                if !unwanted.takes(&inside.to_string_lossy()) {
                    self.add_file(&path)?;
                }
            }
        }
        Ok(())
    }

    async fn add_chart(&mut self, path: &Path) -> Result<()> {
        let on_disk = self.base.join(path);
        if !on_disk.join(CHART_FILE).is_file() {
            return self.add_file(path);
        }
        let chart = Chart::in_folder(Folder::Disk(on_disk))?;
        let files = self.helm.files_of(&chart, self.stays_out).await?;
        self.add_all(path, files)
    }

    /// Its whole folder, since it may name any file in it, and its bases.
    fn add_kustomization(&mut self, folder: &Path) -> Result<()> {
        let on_disk = self.base.join(folder);
        let Some((name, bases)) = packed::bases_of(&Folder::Disk(on_disk.clone()))? else {
            return Ok(());
        };
        let own = folder.join(name);
        if !self.seen.insert(key(&own)?) {
            return Ok(());
        }
        self.add_all(folder, tree::read(&on_disk, self.stays_out)?)?;
        for base in bases {
            if !on_disk.join(&base).exists() {
                return Err(packed::remote_base(&own.to_string_lossy(), &base));
            }
            self.add_kustomization(&folder.join(base))?;
        }
        Ok(())
    }

    /// What a path or a pattern in `bundle.yaml` can stand for.
    fn matching(&self, folder: &Path, written: &str) -> Vec<PathBuf> {
        let start = Pattern::escape(&self.base.join(folder).to_string_lossy());
        let pattern = format!("{}/{}", start.trim_end_matches('/'), any_value(written));
        let options = MatchOptions {
            require_literal_leading_dot: written.contains(['*', '?', '{']),
            ..MatchOptions::new()
        };
        let found = glob::glob_with(&pattern, options).into_iter().flatten();
        found
            .filter_map(|path| Some(path.ok()?.strip_prefix(&self.base).ok()?.to_owned()))
            .collect()
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let on_disk = self.base.join(path);
        match tree::read_file(&on_disk, self.stays_out)? {
            Some(bytes) => self.add(path, bytes),
            None => Ok(()),
        }
    }

    fn add_all(&mut self, folder: &Path, files: Files) -> Result<()> {
        for (path, bytes) in files {
            self.add(&folder.join(path), bytes.into_owned())?;
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, bytes: Vec<u8>) -> Result<()> {
        let size = bytes.len();
        if self.files.insert(key(path)?, bytes.into()).is_none() {
            self.size += size;
        }
        if self.size > MAX_BYTES {
            return Err(too_large("The bundle"));
        }
        Ok(())
    }
}

/// A path's place in the package.
fn key(path: &Path) -> Result<String> {
    confined(&Path::new(&ABOVE.repeat(MAX_ABOVE)).join(path))
        .ok_or_else(|| invalid(&path.to_string_lossy(), "it is too far outside the bundle"))
}

/// A pattern in which each expression stands for any name.
fn any_value(written: &str) -> String {
    let mut pattern = String::new();
    let mut rest = written;
    while let Some((before, expression)) = rest.split_once("{{") {
        pattern += before;
        if !pattern.ends_with('*') {
            pattern.push('*');
        }
        rest = expression.split_once("}}").map_or("", |(_, after)| after);
    }
    pattern + rest
}
