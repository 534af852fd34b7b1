//! A package as the SOURCE, and a SOURCE for a package.

use std::path::Path;

use futures::FutureExt;

use super::env::CliEnv;
use super::{SourceArgs, load};
use crate::cli::Session;
use crate::cli::package::Opened;
use crate::cluster::Cluster;
use crate::failure::{Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::package::{self, Client, RegistryOptions};
use crate::render::{self, Captured, Loaded, Packing, Purpose, Request};
use crate::stack::SourceForm;
use crate::text;

impl SourceArgs {
    /// The stack, and the package that it came from if it did.
    pub async fn open(
        &self,
        purpose: Purpose,
        session: &Session,
        cluster: Option<&Cluster>,
    ) -> Result<(Loaded, Option<Opened>)> {
        let mut request = self.request(purpose, session);
        if let Some(member) = &session.member
            && let Some(source) = &member.source
        {
            let env = CliEnv { session, cluster };
            let loading = source.load(request, member.brief.values.clone(), &env);
            return Ok((loading.boxed_local().await?, None));
        }

        let found = self.unpack(&mut request, session).boxed_local().await?;
        found.beside(load(&request, session, cluster).await)
    }

    /// The source and its values, read once for a fleet.
    pub async fn capture(&self, session: &Session) -> Result<(Captured, Option<Opened>)> {
        let mut request = self.request(Purpose::Install, session);
        let found = self.unpack(&mut request, session).boxed_local().await?;
        let env = CliEnv {
            session,
            cluster: None,
        };
        found.beside(
            Captured::read(request, &env, package::stays_out)
                .boxed_local()
                .await,
        )
    }

    /// If the source is a package, puts its contents into the request.
    async fn unpack(&self, request: &mut Request, session: &Session) -> Result<Found> {
        let found = self.find_package(request, session).await?;
        let Found::Package(opened) = &found else {
            return Ok(found);
        };

        let package = &opened.package;
        package.note_trust(&session.events());
        if let Some(expected) = request.sha256.take() {
            session.transfer(package.verify_file(&expected)).await?;
        }
        let packed = session.transfer(package.source(&opened.client)).await?;
        match request.sources.as_slice() {
            [_] => request.name = request.name.take().or(packed.about.install_name.clone()),
            [name, _] if packed.about.form == SourceForm::Chart && text::is_dns_label(name) => {}
            _ => return Err(stands_alone(&package.label)),
        }
        request.packed = Some(packed);
        Ok(found)
    }

    async fn find_package(&self, request: &Request, session: &Session) -> Result<Found> {
        let Some((word, before)) = request.sources.split_last() else {
            return Ok(Found::Other);
        };
        if let Some(word) = before.iter().find(|word| is_package_file(word)) {
            return Err(stands_alone(word));
        }

        let client = self.registry_client(session);
        if self.access.verify_key.is_some() || is_package_file(word) {
            let opened = self.access.open(word, client, session).await?;
            return Ok(Found::Package(Box::new(opened)));
        }
        // A mirror of charts is there so that their own registries are not asked.
        if package::stored_address(word).is_err() || request.downloads.mirror.is_some() {
            return Ok(Found::Other);
        }
        match self.access.find(word, client, session).await {
            Ok(Some(opened)) => Ok(Found::Package(Box::new(opened))),
            Ok(None) => Ok(Found::Other),
            Err(failure) if package::is_about_contents(&failure) => Err(failure),
            Err(failure) => Ok(Found::Unknown(failure)),
        }
    }

    pub fn registry_client(&self, session: &Session) -> Client {
        Client::new(self.registry_options(), session.events())
    }

    pub fn registry_options(&self) -> RegistryOptions {
        self.access.with_own_ca(RegistryOptions {
            ca_files: self.source_ca_file.iter().cloned().collect(),
            plain_http: self.plain_http,
            credential_file: self.image_pull_credential_file.clone(),
        })
    }

    pub fn image_registry(&self) -> Option<&str> {
        self.image_registry.as_deref()
    }

    /// For a command whose work a package has done already.
    pub fn refuse_package(&self) -> Result<()> {
        let (sources, _) = self.files.sources_and_values(&self.sources);
        match sources.iter().find(|word| is_package_file(word)) {
            Some(word) => Err(Failure::bad_input(format!(
                "{word} is a package, and holds all that it needs."
            ))),
            None => Ok(()),
        }
    }

    pub async fn pack(&self, session: &Session) -> Result<Packing> {
        self.refuse_package()?;
        let mut request = self.request(Purpose::ListImages, session);
        // It is for our own pulls here, and so may name a credential helper.
        request.pull_credentials = None;
        let env = CliEnv {
            session,
            cluster: None,
        };
        render::pack(request, &env, package::stays_out)
            .boxed_local()
            .await
    }
}

enum Found {
    Package(Box<Opened>),
    Other,
    /// The registry did not say. It may be a chart, for which Helm has a login.
    Unknown(Failure),
}

impl Found {
    /// What was read from the source, beside its package.
    fn beside<T>(self, read: Result<T>) -> Result<(T, Option<Opened>)> {
        match self {
            Self::Package(opened) => Ok((read?, Some(*opened))),
            Self::Other => Ok((read?, None)),
            Self::Unknown(unread) => {
                Ok((read.map_err(|failure| with_doubt(failure, unread))?, None))
            }
        }
    }
}

/// Where helm is absent or has failed too, the address may have been a package's after all.
fn with_doubt(failure: Failure, unread: Failure) -> Failure {
    let mut ids = failure.findings.iter().map(|finding| finding.id);
    if !ids.any(|id| matches!(id, FindingId::ProgramMissing | FindingId::RenderFailed)) {
        return failure;
    }
    let doubts = unread.findings.into_iter().map(|finding| Finding {
        cause: "If the address is a package's and not a chart's, this is why it cannot be read."
            .into(),
        ..finding
    });
    failure.findings(doubts)
}

fn is_package_file(word: &str) -> bool {
    package::is_package(Path::new(word))
}

fn stands_alone(package: &str) -> Failure {
    let message = format!("{package} is a package, and cannot be mixed with other sources.");
    Failure::bad_input(message).fix("Name it alone. To name the install, add --name.")
}
