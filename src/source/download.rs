//! Downloads, with digests, a cache and mirrors.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use futures::future::try_join_all;
use url::Url;

use super::address::shown;
use super::archive;
use super::choice::Choice;
use super::digest::{self, sha256};
use super::error::invalid;
use super::file::{self, confined};
use super::folder::{Files, Folder};
use super::http::Http;
use super::mirror::{self, Place};
use super::run::RunContext;
use crate::failure::Result;
use crate::loopback::is_loopback;

type Bytes = Rc<Vec<u8>>;

/// What the user says about all downloads of a run.
#[derive(Default)]
pub(crate) struct DownloadOptions {
    /// An address or a folder to read from instead.
    pub mirror: Option<String>,
    pub ca_file: Option<PathBuf>,
    /// A folder to fill as a mirror.
    pub save_to: Option<PathBuf>,
    /// What is not among the packed downloads is fetched. Without this, a package has the last word.
    pub beyond_packed: bool,
}

/// Gets each address of a run once: from the cache, else the mirror if there is one, else its origin.
pub(crate) struct Downloader<'a> {
    options: &'a DownloadOptions,
    http: Http<'a>,
    /// Several components often draw on one archive.
    fetched: RefCell<HashMap<Url, Bytes>>,
    addresses: RefCell<Vec<String>>,
    /// A package's downloads, laid out as in a mirror.
    packed: Option<Folder>,
}

impl<'a> Downloader<'a> {
    pub fn new(options: &'a DownloadOptions, run: &'a dyn RunContext) -> Self {
        Self {
            options,
            http: Http::new(options.ca_file.as_deref(), run),
            fetched: RefCell::default(),
            addresses: RefCell::default(),
            packed: None,
        }
    }

    /// Neither the network nor the cache is used from now on, unless the options allow it.
    pub fn read_only_from(&mut self, package: Folder) {
        self.fetched.get_mut().clear();
        self.packed = Some(package);
    }

    /// The addresses that were read, without credentials.
    pub fn into_addresses(self) -> Vec<String> {
        self.addresses.into_inner()
    }

    pub async fn file(&self, url: &Url, digest: Option<&str>) -> Result<Bytes> {
        self.file_from(url, digest, async |url| self.get(url, digest).await)
            .await
    }

    /// For a file that something else gets from its origin, as helm does a chart.
    pub async fn file_from(
        &self,
        url: &Url,
        digest: Option<&str>,
        origin: impl AsyncFn(&Url) -> Result<Vec<u8>>,
    ) -> Result<Bytes> {
        self.checked(std::slice::from_ref(url), digest, origin, |fetched| {
            let bytes = fetched.first().cloned().unwrap_or_default();
            digest::verify(&shown(url), digest, &bytes)?;
            Ok(bytes)
        })
        .await
    }

    /// The chosen files of an archive. The digest may be of them, or of the archive itself.
    pub async fn archive(
        &self,
        url: &Url,
        choice: &Choice,
        digest: Option<&str>,
    ) -> Result<Folder> {
        let label = shown(url);
        let urls = std::slice::from_ref(url);
        self.checked(
            urls,
            digest,
            async |url| self.get(url, digest).await,
            |fetched| {
                let bytes = fetched.first().cloned().unwrap_or_default();
                let files = archive::unpack(&label, &bytes, &|path| choice.takes(path))?;
                digest::verify_any(
                    &label,
                    digest,
                    &[digest::of_contents(&files), sha256(&bytes)],
                )?;
                Ok(Folder::in_memory(&label, files))
            },
        )
        .await
    }

    /// The named files under one address.
    pub async fn folder(
        &self,
        base: &Url,
        names: &[String],
        digest: Option<&str>,
    ) -> Result<Folder> {
        let label = shown(base).trim_end_matches('/').to_owned();
        let urls: Vec<Url> = names
            .iter()
            .map(|name| below(base, name))
            .collect::<Result<_>>()?;
        self.checked(
            &urls,
            digest,
            async |url| self.get(url, digest).await,
            |fetched| {
                let contents = fetched.iter().map(|bytes| bytes.to_vec().into());
                let files: Files = names.iter().cloned().zip(contents).collect();
                digest::verify_any(&label, digest, &[digest::of_contents(&files)])?;
                Ok(Folder::in_memory(&label, files))
            },
        )
        .await
    }

    /// Only what has a digest is cached, since nothing else can show that a copy is still right.
    async fn checked<T>(
        &self,
        urls: &[Url],
        digest: Option<&str>,
        origin: impl AsyncFn(&Url) -> Result<Vec<u8>>,
        check: impl Fn(&[Bytes]) -> Result<T>,
    ) -> Result<T> {
        if let Some(package) = &self.packed {
            let held = urls.iter().map(|url| read_packed(package, url));
            match held.collect::<Result<Vec<_>>>() {
                Err(_) if self.options.beyond_packed => {}
                held => return check(&held?),
            }
        }
        if digest.is_some()
            && let Some(cached) = read_cache(urls)
            && let Ok(checked) = check(&cached)
        {
            self.note_read(urls, &cached)?;
            return Ok(checked);
        }

        let fetched = try_join_all(urls.iter().map(|url| self.fetch(url, &origin))).await?;
        let checked = check(&fetched)?;
        if digest.is_some() {
            write_cache(urls, &fetched);
        }
        self.note_read(urls, &fetched)?;
        Ok(checked)
    }

    fn note_read(&self, urls: &[Url], contents: &[Bytes]) -> Result<()> {
        for (url, bytes) in urls.iter().zip(contents) {
            if let Some(folder) = &self.options.save_to {
                file::write(&mirror::file(folder, url)?, bytes)?;
            }
            self.addresses.borrow_mut().push(shown(url));
        }
        Ok(())
    }

    async fn fetch(
        &self,
        url: &Url,
        origin: &impl AsyncFn(&Url) -> Result<Vec<u8>>,
    ) -> Result<Bytes> {
        if let Some(bytes) = self.fetched.borrow().get(url) {
            return Ok(bytes.clone());
        }
        let bytes = Rc::new(match &self.options.mirror {
            Some(mirror) => self.read_mirror(mirror, url).await?,
            None => origin(url).await?,
        });
        self.fetched.borrow_mut().insert(url.clone(), bytes.clone());
        Ok(bytes)
    }

    async fn read_mirror(&self, mirror: &str, url: &Url) -> Result<Vec<u8>> {
        match mirror::place(mirror, url)? {
            Place::Web(mirrored) => self.http.get(&mirrored).await,
            Place::Disk(path) => file::read(&path).map_err(|failure| {
                failure.fix(
                    "Fill the mirror on a connected machine:\n  hubwright mirror SOURCE --to FOLDER",
                )
            }),
        }
    }

    async fn get(&self, url: &Url, digest: Option<&str>) -> Result<Vec<u8>> {
        if url.scheme() == "http" && digest.is_none() && !is_loopback(url) {
            let reason = "anyone on the way can change what comes over plain http";
            return Err(invalid(&shown(url), reason).fix("Use https, or give its sha256."));
        }
        self.http.get(url).await
    }
}

fn read_packed(package: &Folder, url: &Url) -> Result<Bytes> {
    let path = mirror::file("".as_ref(), url)?;
    let bytes = package.read(&path.to_string_lossy()).map_err(|_| {
        let reason = format!("it does not hold {}", shown(url));
        invalid(&package.label(""), reason)
            .fix("Make it again with the values and the components that you install with.")
    })?;
    Ok(Rc::new(bytes.into_owned()))
}

fn below(base: &Url, name: &str) -> Result<Url> {
    if name.contains(['*', '?', '!']) || confined(name.as_ref()).as_deref() != Some(name) {
        let reason = "files under a url must be named one by one, and lie below it";
        return Err(invalid(name, reason));
    }
    let mut url = base.clone();
    url.set_path(&format!("{}/{name}", base.path().trim_end_matches('/')));
    Ok(url)
}

fn cache_file(url: &Url) -> Option<PathBuf> {
    let cache = match std::env::var_os("XDG_CACHE_HOME") {
        Some(folder) if !folder.is_empty() => PathBuf::from(folder),
        _ => std::env::home_dir()?.join(".cache"),
    };
    let name = sha256(url.as_str().as_bytes());
    Some(cache.join("hubwright/downloads").join(name))
}

/// `None` unless all are there.
fn read_cache(urls: &[Url]) -> Option<Vec<Bytes>> {
    urls.iter()
        .map(|url| file::read(&cache_file(url)?).ok().map(Rc::new))
        .collect()
}

fn write_cache(urls: &[Url], contents: &[Bytes]) {
    for (url, bytes) in urls.iter().zip(contents) {
        if let Some(path) = cache_file(url) {
            // A home that cannot be written costs only the next download.
            let _ = file::write(&path, bytes);
        }
    }
}
