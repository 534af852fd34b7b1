//! Opening a package, for every command that takes one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::cli::Session;
use crate::failure::{Failure, Result};
use crate::image::PackagedImages;
use crate::package::{Client, Destination, Package, PublicKey, Push, RegistryOptions, Totals};

#[derive(clap::Args, Clone, Default)]
#[command(about = None, long_about = None)]
pub(crate) struct AccessArgs {
    /// Refuse the package unless it is whole and signed with this minisign public key
    #[arg(long, value_name = "FILE", help_heading = "Packages")]
    pub verify_key: Option<PathBuf>,
    /// Trust this CA for the registries of a package's images, besides the system's
    #[arg(
        long,
        value_name = "FILE",
        env = "HUBWRIGHT_REGISTRY_CA_FILE",
        hide_env_values = true,
        help_heading = "Packages"
    )]
    registry_ca_file: Option<PathBuf>,
}

impl AccessArgs {
    /// `options` has what the command's other flags say.
    pub fn client(&self, options: RegistryOptions, session: &Session) -> Client {
        Client::new(self.with_own_ca(options), session.events())
    }

    pub fn with_own_ca(&self, mut options: RegistryOptions) -> RegistryOptions {
        options.ca_files.extend(self.registry_ca_file.clone());
        options
    }

    /// `word` is a path or an `oci://` address.
    pub async fn open(&self, word: &str, client: Client, session: &Session) -> Result<Opened> {
        let opened = self.find(word, client, session).await?;
        opened.ok_or_else(|| Failure::bad_input(format!("{word} is not a package.")))
    }

    /// `None` if a registry has something else at the address.
    pub async fn find(
        &self,
        word: &str,
        client: Client,
        session: &Session,
    ) -> Result<Option<Opened>> {
        let key = self.verify_key.as_deref().map(PublicKey::read);
        let key = key.transpose()?;
        let package = if word.starts_with("oci://") {
            let reading = Package::in_registry(&client, word, key.as_ref());
            session.transfer(reading).await?
        } else {
            Some(Package::in_file(Path::new(word), key.as_ref())?)
        };
        let Some(package) = package else {
            return Ok(None);
        };

        // Without a key, each blob is checked as it is used: a layer, by the registry that takes it.
        if key.is_some() {
            session.transfer(package.verify(&client.events)).await?;
        }
        Ok(Some(Opened { package, client }))
    }
}

/// A package, and the way to its registries.
pub(crate) struct Opened {
    pub package: Package,
    pub client: Client,
}

impl Opened {
    /// For preflight. `registry` is where the stack's images are pulled from.
    pub fn images_in(&self, registry: Option<&str>) -> Result<Arc<PackagedImages>> {
        if registry.is_none() && !self.package.contents.images.is_empty() {
            let message = format!("The images of {} need a registry.", self.package.label);
            return Err(Failure::bad_input(message).fix(
                "Add --image-registry HOST[/PATH], with one that you may push to and the nodes can pull from.",
            ));
        }
        Ok(Arc::new(self.package.images_in(registry)))
    }

    /// In a dry run, only asks what the registry lacks.
    pub async fn push(&self, to: Destination<'_>, session: &Session) -> Result<Totals> {
        let pushing = async {
            let push = Push::plan(&self.client, &self.package, to).await?;
            if session.globals.dry_run {
                Ok(push.preview())
            } else {
                push.run().await
            }
        };
        session.transfer(pushing).await
    }

    /// Fails where a push would be seen to fail before its first write.
    pub async fn check_push(&self, registry: Option<&str>, session: &Session) -> Result<()> {
        let to = Destination {
            image_registry: registry,
            package: None,
        };
        let planned = session.transfer(Push::plan(&self.client, &self.package, to));
        planned.await?.preview();
        Ok(())
    }

    pub async fn push_images(&self, registry: Option<&str>, session: &Session) -> Result<Totals> {
        let to = Destination {
            image_registry: registry,
            package: None,
        };
        self.push(to, session).await
    }
}
