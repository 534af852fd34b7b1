//! The objects of a component that names files, a download or a kustomization.

use super::parse::FILE;
use super::scope::Scope;
use super::spec::ComponentSpec;
use super::template;
use crate::failure::Result;
use crate::manifest::Object;
use crate::render::kustomize;
use crate::render::loader::Loader;
use crate::source::{Choice, Folder, address};

pub(super) async fn objects(
    loader: &mut Loader<'_>,
    scope: &Scope<'_>,
    spec: &ComponentSpec,
) -> Result<Vec<Object>> {
    if let Some(url) = &spec.url
        && spec.files.is_empty()
    {
        return single_download(loader, url, spec.sha256.as_deref()).await;
    }
    let downloaded = download(loader, spec).await?;
    if loader.is_mirroring() {
        return Ok(Vec::new());
    }

    if let Some(path) = &spec.kustomize {
        let tree = match downloaded {
            Some(folder) => folder.sub(path)?,
            None => scope.locate(path)?,
        };
        return kustomize::build_folder(loader, &tree).await;
    }

    let folder = downloaded.as_ref().unwrap_or(scope.folder);
    let mut objects = Vec::new();
    for file in Choice::new(&spec.files)?.files_in(folder)? {
        if file == FILE && downloaded.is_none() {
            continue;
        }
        let label = folder.label(&file);
        let bytes = folder.read(&file)?;
        if file.ends_with(template::EXTENSION) {
            objects.extend(
                scope
                    .templates
                    .objects(&mut loader.reader, &label, &bytes)?,
            );
        } else {
            objects.extend(loader.reader.read(&label, &bytes)?);
        }
    }
    Ok(objects)
}

async fn single_download(
    loader: &mut Loader<'_>,
    url: &str,
    digest: Option<&str>,
) -> Result<Vec<Object>> {
    let url = address::parse(url)?;
    let bytes = loader.downloader.file(&url, digest).await?;
    if loader.is_mirroring() {
        return Ok(Vec::new());
    }
    loader.reader.read(&address::shown(&url), &bytes)
}

/// `None` for a component whose files are the bundle's own.
async fn download(loader: &Loader<'_>, spec: &ComponentSpec) -> Result<Option<Folder>> {
    let digest = spec.sha256.as_deref();
    if let Some(url) = &spec.url {
        loader
            .downloader
            .folder(&address::parse(url)?, &spec.files, digest)
            .await
            .map(Some)
    } else if let Some(url) = &spec.archive {
        let choice = Choice::new(&spec.files)?;
        loader
            .downloader
            .archive(&address::parse(url)?, &choice, digest)
            .await
            .map(Some)
    } else {
        Ok(None)
    }
}
