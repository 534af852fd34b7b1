//! `--package`: OCM's images from a package, for the commands that install it.

use crate::cli::Session;
use crate::cli::package::AccessArgs;
use crate::failure::{Failure, Result};
use crate::image;
use crate::ocm::operator::{ImageOptions, Run};
use crate::package::{Package, RegistryOptions};

/// Ends the repository of the one image that both the hub and the klusterlet have.
const OPERATOR: &str = "/registration-operator";

#[derive(clap::Args)]
#[command(mut_arg("verify_key", |argument| argument.requires("package")))]
pub(super) struct PackageArgs {
    /// Push the images of this package, of hub or klusterlet, to --image-registry, and run those
    #[arg(
        long,
        value_name = "PACKAGE",
        requires = "image_registry",
        help_heading = "Packages"
    )]
    package: Option<String>,
    #[command(flatten)]
    access: AccessArgs,
    /// Allow a registry without TLS; one on loopback needs no flag
    #[arg(long, requires = "package", help_heading = "Packages")]
    plain_http: bool,
}

impl PackageArgs {
    /// Pushes the images, and points the options and preflight at them. It comes before any cluster is reached, whose
    /// deadline would run out meanwhile.
    pub async fn supply(
        &self,
        images: &mut ImageOptions,
        run: &mut Run,
        session: &Session,
    ) -> Result<()> {
        let (Some(word), Some(registry)) = (&self.package, images.image_registry.clone()) else {
            return Ok(());
        };
        let options = RegistryOptions {
            plain_http: self.plain_http,
            ..RegistryOptions::default()
        };
        let client = self.access.client(options, session);
        let opened = self.access.open(word, client, session).await?;
        opened.package.note_trust(&session.events());

        choose_images(&opened.package, &registry, images)?;
        run.install.preflight.package = Some(opened.images_in(Some(&registry))?);
        Box::pin(opened.push_images(Some(&registry), session)).await?;
        Ok(())
    }
}

/// The package's version of OCM, unless another is asked for, where the push puts it.
fn choose_images(package: &Package, registry: &str, images: &mut ImageOptions) -> Result<()> {
    let operator = package.contents.images.iter().find_map(|packaged| {
        let moved = image::in_registry(&packaged.name, registry);
        let (repository, version) = image::split(&moved);
        let prefix = repository.strip_suffix(OPERATOR)?;
        Some((prefix.to_owned(), version.strip_prefix(':')?.to_owned()))
    });
    let Some((prefix, tag)) = operator else {
        let message = format!("{} has no image of OCM's operator.", package.label);
        return Err(Failure::bad_input(message)
            .fix("Make one that has:\n  hubwright package create hub --to ocm.tar"));
    };
    images.image_registry = Some(prefix);
    images.bundle_version.get_or_insert(tag);
    Ok(())
}
