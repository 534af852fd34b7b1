//! What a SOURCE on the command line is.

use std::io::IsTerminal;
use std::path::Path;

use super::download::{parse_url, sha256, shown, verify};
use super::folder::{Folder, read_all, read_file};
use super::helm::Chart;
use super::load::Loader;
use super::tool::{self, KUSTOMIZATIONS};
use super::{Purpose, Request, archive, catalog, invalid, spec};
use crate::failure::{Exit, Failure, Result};
use crate::manifest::{FileRead, Json, Object};
use crate::stack::SourceForm;
use crate::text;

const CHART: &str = "Chart.yaml";

pub(super) struct Source {
    /// The install's name, unless the user or a bundle gives one.
    pub name: String,
    pub content: Content,
}

pub(super) enum Content {
    Objects(Vec<Object>),
    Bundle(Folder),
    Chart(Chart),
}

pub(super) fn is_manifest(file: &str) -> bool {
    file.rsplit_once('.').is_some_and(|(_, extension)| {
        ["yaml", "yml", "json"]
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
    })
}

fn is_url(word: &str) -> bool {
    word.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(char::is_alphanumeric))
}

/// The word without credentials.
pub(super) fn describe(word: &str) -> String {
    parse_url(word)
        .ok()
        .filter(|_| is_url(word))
        .map_or_else(|| word.to_owned(), |url| shown(&url))
}

/// The last part of a path, without its extension, as a DNS label.
fn name_from(path: &str) -> String {
    let file = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let stem = archive::stem(file)
        .or_else(|| Some(file.rsplit_once('.').filter(|_| is_manifest(file))?.0))
        .unwrap_or(file);
    let words: Vec<_> = stem
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name: String = words.join("-").to_lowercase().chars().take(53).collect();
    Some(name.trim_end_matches('-'))
        .filter(|name| !name.is_empty())
        .unwrap_or("stack")
        .to_owned()
}

fn chart_name(folder: &Folder) -> Result<String> {
    let documents = crate::manifest::parse_values(&folder.label(CHART), &folder.read(CHART)?)?;
    Ok(name_from(
        documents.first().map_or("", |chart| chart.text("name")),
    ))
}

/// Where the first source is, in words that do not depend on the working folder. A pipe is nowhere.
pub(super) fn location(request: &Request) -> Option<String> {
    let word = request.sources.first()?;
    if let Some(repository) = &request.chart_repo {
        return Some(format!("{} {word}", describe(repository)));
    }
    if word == "-" {
        return None;
    }
    let path = Path::new(word);
    if !path.exists() {
        return Some(describe(word.trim_start_matches("catalog:")));
    }
    let path = path.canonicalize().ok()?;
    (path.is_file() || path.is_dir()).then(|| path.to_string_lossy().into_owned())
}

impl Loader<'_> {
    /// Notes which of a tree's files are blank. Templates, Helm and kustomize pass over those without a word.
    pub fn note_blank_files(&mut self, folder: &Folder) {
        for file in folder.list(8).unwrap_or_default() {
            if is_manifest(file.trim_end_matches(".j2")) {
                let is_empty = folder
                    .read(&file)
                    .is_ok_and(|bytes| bytes.trim_ascii().is_empty());
                self.reader.reading.push(FileRead {
                    path: folder.label(&file),
                    is_empty,
                });
            }
        }
    }

    pub async fn open(&mut self, word: &str) -> Result<Source> {
        let request = self.request;
        let digest = request.sha256.as_deref();
        if request.chart_repo.is_some() || word.starts_with("oci://") {
            let chart = Chart::remote(
                word,
                request.chart_repo.as_deref(),
                request.chart_version.as_deref(),
                digest,
            )?;
            let untagged = word
                .rsplit('/')
                .next()
                .and_then(|last| last.split([':', '@']).next())
                .unwrap_or(word);
            return Ok(Source {
                name: name_from(untagged),
                content: Content::Chart(chart.fetched(&self.downloader, self.host).await?),
            });
        }
        if request.chart_version.is_some() {
            return Err(Failure::bad_input(
                "--chart-version goes with --chart-repo or an oci:// address.",
            ));
        }
        if word == "-" {
            let bytes = self.standard_input().await?;
            verify("Standard input", digest, &[sha256(&bytes)])?;
            let objects = self.reader.read("stdin", &bytes)?;
            // A fixed name would make every piped stack the same install, each pruning the one before.
            let first = objects
                .iter()
                .find(|object| !object.key().is_namespace())
                .or(objects.first());
            return Ok(Source {
                name: name_from(first.map_or("", |object| object.value.name())),
                content: Content::Objects(objects),
            });
        }
        if is_url(word) {
            return self.open_url(word).await;
        }
        match word.strip_prefix("catalog:") {
            Some(name) => self.open_catalog(name),
            None if catalog::names().any(|name| name == word) && Path::new(word).exists() => {
                Err(Failure::bad_input(format!(
                    "{word} is both a name in the catalog and a path here."
                ))
                .fix(format!(
                    "Write ./{word} for the path, or catalog:{word} for the catalog's."
                )))
            }
            None if catalog::names().any(|name| name == word) => self.open_catalog(word),
            None if matches!(word, "hub" | "klusterlet") && !Path::new(word).exists() => {
                self.refuse_digest(word)?;
                Ok(Source {
                    name: word.to_owned(),
                    content: Content::Bundle(catalog::embedded_folder(word)),
                })
            }
            None => self.open_path(Path::new(word)).await,
        }
    }

    fn open_catalog(&self, name: &str) -> Result<Source> {
        self.refuse_digest(name)?;
        Ok(Source {
            name: name.to_owned(),
            content: Content::Bundle(catalog::folder(name)?),
        })
    }

    fn refuse_digest(&self, source: &str) -> Result<()> {
        match self.request.sha256 {
            Some(_) => Err(Failure::bad_input(format!(
                "--sha256 is for one file, download or archive, which {source} is not."
            ))),
            None => Ok(()),
        }
    }

    async fn standard_input(&self) -> Result<Vec<u8>> {
        if std::io::stdin().is_terminal() {
            return Err(Failure::bad_input(
                "The source - reads standard input, but nothing is piped in.",
            ));
        }
        let reading =
            tokio::task::spawn_blocking(|| read_all(Path::new("standard input"), std::io::stdin()));
        let read = self.host.deadline().run(reading).await.and_then(Result::ok);
        read.unwrap_or_else(|| {
            Err(Failure::new(
                Exit::Deadline,
                "The deadline passed while reading standard input.",
            ))
        })
    }

    async fn open_url(&mut self, word: &str) -> Result<Source> {
        let url = parse_url(word)?;
        let label = shown(&url);
        // kustomize's own spelling for a folder in a Git repository.
        if url.path().trim_start_matches('/').contains("//") && !is_manifest(url.path()) {
            self.refuse_digest(&label)?;
            if self.request.downloads.mirror.is_some() || self.request.purpose == Purpose::Mirror {
                return Err(invalid(&label, "a Git repository cannot be mirrored")
                    .fix("Name a checkout or an archive of it."));
            }
            let rendered = tool::kustomize(word.as_ref(), &label, self.host).await?;
            let repository = url
                .path()
                .split("//")
                .next()
                .unwrap_or_default()
                .trim_end_matches(".git");
            return Ok(Source {
                name: name_from(repository),
                content: Content::Objects(self.read_kustomized(&label, &rendered)?),
            });
        }
        let bytes = self
            .downloader
            .file(&url, self.request.sha256.as_deref(), None)
            .await?;
        self.open_bytes(&label, &bytes).await
    }

    async fn open_path(&mut self, path: &Path) -> Result<Source> {
        let label = path.to_string_lossy();
        if !path.exists() {
            return Err(absent(path));
        }
        let mut folder = path;
        if !path.is_dir() {
            let (file, bytes) = (path.file_name().unwrap_or_default(), read_file(path)?);
            let leads_folder = file == CHART
                || KUSTOMIZATIONS.iter().any(|name| file == *name)
                || (file == spec::FILE && spec::is_ours(&bytes));
            if !leads_folder {
                verify(&label, self.request.sha256.as_deref(), &[sha256(&bytes)])?;
                return self.open_bytes(&label, &bytes).await;
            }
            folder = path
                .parent()
                .filter(|parent| *parent != "")
                .unwrap_or(Path::new("."));
        }
        self.refuse_digest(&label)?;
        let name = name_from(
            &folder
                .canonicalize()
                .as_deref()
                .unwrap_or(folder)
                .to_string_lossy(),
        );
        self.open_folder(
            Folder::Disk(folder.to_owned()),
            name,
            self.request.recursive,
        )
        .await
    }

    async fn open_bytes(&mut self, label: &str, bytes: &[u8]) -> Result<Source> {
        let name = name_from(label);
        if archive::stem(label).is_none() {
            return Ok(Source {
                name,
                content: Content::Objects(self.reader.read(label, bytes)?),
            });
        }
        let folder = Folder::in_memory(label, archive::unpack(label, bytes, &|_| true)?);
        self.open_folder(folder, name, self.request.recursive).await
    }

    async fn open_folder(
        &mut self,
        folder: Folder,
        name: String,
        recursive: bool,
    ) -> Result<Source> {
        let label = folder.label("");
        if folder.has(spec::FILE) && spec::is_ours(&folder.read(spec::FILE)?) {
            return Ok(Source {
                name,
                content: Content::Bundle(folder),
            });
        }
        if folder.has(CHART) {
            self.note_blank_files(&folder);
            return Ok(Source {
                name: chart_name(&folder)?,
                content: Content::Chart(Chart::Folder(folder)),
            });
        }
        if KUSTOMIZATIONS.iter().any(|file| folder.has(file)) {
            self.note_blank_files(&folder);
            self.reading.provenance.form = SourceForm::Kustomization;
            let rendered = tool::kustomize_folder(&folder, self.host).await?;
            return Ok(Source {
                name,
                content: Content::Objects(self.read_kustomized(&label, &rendered)?),
            });
        }
        let files = folder.list(if recursive { usize::MAX } else { 0 })?;
        let nested = files
            .iter()
            .filter_map(|file| file.rsplit_once('/'))
            .find(|(_, file)| *file == CHART || KUSTOMIZATIONS.contains(file));
        if let Some((inner, file)) = nested {
            return Err(invalid(
                &folder.label(inner),
                format!("this folder has a {file}, so its files are not plain manifests"),
            )
            .fix("Name it as a source of its own."));
        }
        let mut objects = Vec::new();
        for file in files.iter().filter(|file| is_manifest(file)) {
            objects.extend(
                self.reader
                    .read_found(&folder.label(file), &folder.read(file)?)?,
            );
        }
        let skipped_subfolders = !recursive && has_manifests_below(&folder);
        self.reading.skipped_subfolders |= skipped_subfolders;
        if objects.is_empty() && skipped_subfolders {
            return Err(
                invalid(&label, "there are manifests only in the folders below it")
                    .fix("Add -R to read them too."),
            );
        }
        Ok(Source {
            name,
            content: Content::Objects(objects),
        })
    }

    pub fn read_kustomized(&mut self, label: &str, rendered: &[u8]) -> Result<Vec<Object>> {
        self.reader.read(&format!("{label} (rendered)"), rendered)
    }
}

/// A tree that is too large to list is taken to have some.
fn has_manifests_below(folder: &Folder) -> bool {
    match folder.list(usize::MAX) {
        Ok(files) => files
            .iter()
            .any(|file| file.contains('/') && is_manifest(file)),
        Err(_) => true,
    }
}

fn absent(path: &Path) -> Failure {
    let (word, file) = (
        path.to_string_lossy(),
        path.file_name().unwrap_or_default().to_string_lossy(),
    );
    let parent = path.parent().unwrap_or(path);
    let beside = std::fs::read_dir(Path::new(".").join(parent))
        .into_iter()
        .flatten()
        .flatten()
        .take(1000);
    let beside: Vec<String> = beside
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    let likely = text::closest(&file, beside.iter().map(String::as_str))
        .map(|file| parent.join(file).to_string_lossy().into_owned());
    // An address with no scheme, such as `user:password@host/app.yaml`.
    let word = match word.rsplit_once('@') {
        Some((login, rest)) if login.contains(':') => rest,
        _ => &word,
    };
    let failure = Failure::bad_input(format!(
        "There is no file, folder or catalog entry named {word}."
    ));
    match likely.or_else(|| text::closest(word, catalog::names()).map(str::to_owned)) {
        Some(likely) => failure.fix(format!("Did you mean {}?", text::shell(&likely))),
        None => failure
            .fix("For a Helm chart in a repository, add --chart-repo URL. To see the catalog:\n  hubwright catalog"),
    }
}
