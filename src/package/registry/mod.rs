//! Registries as people have them: logins, tokens, private CAs, plain HTTP and limits on rates.

mod host;
mod login;
mod problem;
mod session;
mod token;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use tokio::sync::OnceCell;

pub(super) use problem::Problem;
pub(super) use session::Session;

use super::digest::Digest;
use crate::deadline::Backoff;
use crate::event::{Event, Events};
use crate::image::Image;
use host::Host;

#[derive(Default)]
pub(crate) struct RegistryOptions {
    /// Trusted besides the system's.
    pub ca_files: Vec<PathBuf>,
    /// A registry that does not speak TLS may do without it. One on loopback always may.
    pub plain_http: bool,
    /// A `config.json` for the registries that Docker's own has no login for.
    pub credential_file: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Repository {
    /// With its port.
    pub host: String,
    path: String,
}

impl Repository {
    pub fn of(image: &Image) -> Self {
        Self {
            host: image.registry().to_owned(),
            path: image.repository().to_owned(),
        }
    }

    /// `version` is a tag or a digest. Either goes into an address in the same way.
    fn reference(&self, version: &str) -> oci_client::Reference {
        oci_client::Reference::with_tag(self.host.clone(), self.path.clone(), version.into())
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.host, self.path)
    }
}

/// What is to be done in a repository, in the words that a token is asked for with.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Scope {
    repository: Repository,
    words: Vec<String>,
}

impl Scope {
    pub fn pull(repository: &Repository) -> Self {
        Self::new(repository, "pull")
    }

    pub fn push(repository: &Repository) -> Self {
        Self::new(repository, "pull,push")
    }

    fn new(repository: &Repository, actions: &str) -> Self {
        Self {
            repository: repository.clone(),
            words: vec![format!("repository:{}:{actions}", repository.path)],
        }
    }
}

/// The outcome of the first request to a registry, which all later ones share.
type Contact = OnceCell<Result<Host, Problem>>;

/// Reaches no registry, and reads no file, before it is asked to.
pub(crate) struct Client {
    options: RegistryOptions,
    pub events: Events,
    hosts: RefCell<BTreeMap<String, Rc<Contact>>>,
}

impl Client {
    pub fn new(options: RegistryOptions, events: Events) -> Self {
        Self {
            options,
            events,
            hosts: RefCell::default(),
        }
    }

    /// Logs in and does the work, again if it fails in a way that may pass.
    pub(super) async fn attempt<T>(
        &self,
        scope: &Scope,
        work: impl AsyncFn(&Session) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let repository = &scope.repository;
        let cell = self
            .hosts
            .borrow_mut()
            .entry(repository.host.clone())
            .or_default()
            .clone();
        let reach = async || Host::reach(repository, &self.options).await;
        let host = cell.get_or_init(|| self.retry(repository, reach)).await;
        let host = host.as_ref().map_err(Problem::clone)?;

        self.retry(repository, async || host.logged_in(scope, &work).await)
            .await
    }

    async fn retry<T>(
        &self,
        repository: &Repository,
        work: impl AsyncFn() -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut backoff = Backoff::up_to(Duration::from_secs(8));
        let mut attempts = 1;
        loop {
            let problem = match work().await {
                Err(problem) if attempts < problem.attempts() => problem,
                outcome => return outcome,
            };
            attempts += 1;
            self.events.emit(Event::Trace {
                level: 1,
                message: format!("{repository}: {}; trying again", problem.reason),
            });
            tokio::time::sleep(backoff.next_pause() * 4 + problem.retry_after).await;
        }
    }

    /// `version` is a tag, or a digest that the bytes are held to.
    pub(super) async fn manifest(
        &self,
        repository: &Repository,
        version: &str,
    ) -> Result<Vec<u8>, Problem> {
        let scope = Scope::pull(repository);
        self.attempt(&scope, async |session| session.manifest(version).await)
            .await
    }

    /// A small blob, whole and checked.
    pub(super) async fn blob(
        &self,
        repository: &Repository,
        digest: &Digest,
        size: u64,
    ) -> Result<Vec<u8>, Problem> {
        let read = async |session: &Session| {
            let pieces = session.pull(digest, 0..size).await?;
            pieces.map_ok(Vec::from).try_concat().await
        };
        let bytes = self.attempt(&Scope::pull(repository), read).await?;
        if Digest::of(&bytes) != *digest {
            return Err(Problem::wrong_bytes());
        }
        Ok(bytes)
    }

    pub(super) async fn has_blob(&self, scope: &Scope, digest: &Digest) -> Result<bool, Problem> {
        self.attempt(scope, async |session| session.has_blob(digest).await)
            .await
    }

    /// Asks the registry to link a blob from another repository of its own. It need not.
    pub(super) async fn mount(&self, to: &Repository, from: &Repository, digest: &Digest) -> bool {
        let mut scope = Scope::push(to);
        scope.words.extend(Scope::pull(from).words);
        let mount = async |session: &Session| session.mount(from, digest).await;
        self.attempt(&scope, mount).await.is_ok()
    }
}
