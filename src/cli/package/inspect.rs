//! `package inspect`.

use serde_json::json;

use super::access::{AccessArgs, Opened};
use crate::cli::Session;
use crate::failure::Result;
use crate::package::{Contents, Package, RegistryOptions, Trust};
use crate::report::{Output, table};
use crate::text;

/// Check every byte of a package, and show what it holds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright package inspect monitoring.tar
  hubwright package inspect monitoring.tar --verify-key key.pub -o json")]
pub(super) struct Args {
    #[command(flatten)]
    package: PackageArg,
}

// A package as the command's one argument.
#[derive(clap::Args)]
pub(super) struct PackageArg {
    /// A file, or oci://HOST/PATH:TAG
    #[arg(value_name = "PACKAGE", value_hint = clap::ValueHint::FilePath)]
    word: String,
    #[command(flatten)]
    access: AccessArgs,
    /// Allow a registry without TLS; one on loopback needs no flag
    #[arg(long, help_heading = "Packages")]
    plain_http: bool,
}

impl PackageArg {
    pub async fn open(&self, session: &Session) -> Result<Opened> {
        let options = RegistryOptions {
            plain_http: self.plain_http,
            ..RegistryOptions::default()
        };
        let client = self.access.client(options, session);
        self.access.open(&self.word, client, session).await
    }
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let Opened { package, client } = args.package.open(session).await?;
    let (state, key) = match package.trust {
        Trust::Unsigned => ("none", None),
        Trust::Unchecked(key) => ("unchecked", Some(key.to_string())),
        Trust::Verified(key) => ("verified", Some(key.to_string())),
    };
    if !matches!(package.trust, Trust::Verified(_)) {
        session.transfer(package.verify(&client.events)).await?;
    }
    let source = session.transfer(package.source(&client)).await?;

    let output = Output::text(summary(&package) + &images(&package.contents));
    Ok(with_contents(output, &package.contents)
        .with("package", &package.label)
        .with("digest", package.digest())
        .with("size", package.size())
        .with("signature", json!({"state": state, "key": key}))
        .with("form", source.about.form)
        .with("files", source.files.keys().collect::<Vec<_>>()))
}

fn summary(package: &Package) -> String {
    let contents = &package.contents;
    let signature = match package.trust {
        Trust::Unsigned => "none".to_owned(),
        Trust::Unchecked(key) => format!("by {key}, not checked: add --verify-key"),
        Trust::Verified(key) => format!("by {key}, verified"),
    };
    let mut lines = vec![
        format!("Package:    {}", title(contents)),
        format!("Digest:     {}", package.digest()),
        format!("Size:       {}", text::bytes(package.size())),
        format!("Platforms:  {}", contents.platforms.join(", ")),
        format!("Signature:  {signature}"),
    ];
    lines.extend(left_out(contents));
    // These are another person's words, and must not pass for further lines of ours.
    let lines = lines.iter().map(|line| line.replace('\n', " ") + "\n");
    lines.collect()
}

fn images(contents: &Contents) -> String {
    if contents.images.is_empty() {
        return "\nIt has no images.".into();
    }
    let rows = contents.images.iter().map(|image| {
        let digest = image.digest().map_or("", |digest| digest.as_str());
        vec![
            image.name.clone(),
            format!("{digest:.19}"),
            text::bytes(contents.image_size(image)),
            Vec::from_iter(image.platforms.iter().cloned()).join(","),
        ]
    });
    let headings = ["IMAGE", "DIGEST", "SIZE", "PLATFORMS"];
    format!("\n{}", table(&headings, rows))
}

pub(super) fn title(contents: &Contents) -> String {
    match &contents.version {
        Some(version) => format!("{} {version}", contents.name),
        None => contents.name.clone(),
    }
}

/// What the site must have from elsewhere, in sentences.
pub(super) fn left_out(contents: &Contents) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(earlier) = &contents.since {
        lines.push(match contents.left_out.len() {
            0 => format!("It shares no layer with {earlier}, so it stands alone."),
            layers => format!(
                "It leaves out {} of {}, so {earlier} must be pushed first.",
                text::count(layers, "layer"),
                text::bytes(contents.left_out_size())
            ),
        });
    }
    if !contents.skipped_images.is_empty() {
        let skipped = text::list(&contents.skipped_images, 10);
        lines.push(format!("The site must supply {skipped}."));
    }
    lines
}

pub(super) fn with_contents(output: Output, contents: &Contents) -> Output {
    let images = contents.images.iter().map(|image| {
        json!({
            "image": image.name,
            "digest": image.digest(),
            "size": contents.image_size(image),
            "platforms": image.platforms,
        })
    });
    output
        .with("format", contents.format)
        .with("name", &contents.name)
        .with("version", &contents.version)
        .with("platforms", &contents.platforms)
        .with("images", images.collect::<Vec<_>>())
        .with("skippedImages", &contents.skipped_images)
        .with("since", &contents.since)
        .with("layersLeftOut", contents.left_out.len())
}
