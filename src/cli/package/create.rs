//! `package create`.

use std::path::{Path, PathBuf};

use super::access::Opened;
use super::{inspect, keygen};
use crate::cli::Session;
use crate::cli::source::SourceArgs;
use crate::failure::{Failure, Result};
use crate::image::{self, Image};
use crate::package::{Draft, KeyFile, PlatformChoice, Recipe, SecretKey};
use crate::report::Output;
use crate::text;

/// Write a source, all that it downloads and all its images to one file
///
/// Values only decide which images are taken. They are not stored, and are given again at install.
#[derive(clap::Args)]
#[command(
    mut_arg("verify_key", |argument| argument.requires("since").help("Refuse the package of --since unless it is whole and signed with this public key")),
    mut_arg("image_registry", |argument| argument.help("Pull every image from REGISTRY/HOST/PATH; the package keeps their own names")),
    mut_arg("image_pull_credential_file", |argument| argument.help("A Docker config.json, for the registries that your own has no login for")),
    after_help = "\
Examples:
  hubwright package create kube-prometheus --to monitoring.tar --sign-key key
  hubwright package create ./chart -f prod.yaml --platform amd64 --to shop-2.tar --since shop-1.tar
  hubwright package create hub --to ocm.tar")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The file to write
    #[arg(long, value_name = "FILE", help_heading = None)]
    to: PathBuf,
    /// The platforms to take, such as arm64, linux/arm/v7, windows/amd64 or all
    #[arg(long, value_name = "PLATFORM", value_delimiter = ',', default_value = "amd64,arm64", value_parser = PlatformChoice::parse, help_heading = "Packages")]
    platform: Vec<PlatformChoice>,
    /// Sign with this minisign secret key; its password is asked for, or read from $HUBWRIGHT_KEY_PASSWORD
    #[arg(long, value_name = "FILE", help_heading = "Packages")]
    sign_key: Option<PathBuf>,
    /// Leave out the layers of this earlier package, which the site has pushed
    #[arg(long, value_name = "PACKAGE", help_heading = "Packages")]
    since: Option<String>,
    /// Take this image too, such as one that an operator runs and no manifest names
    #[arg(long, value_name = "IMAGE", value_parser = image_name, help_heading = "Images")]
    image: Vec<String>,
    /// Leave out these images, which the site gets elsewhere; * stands for any text
    #[arg(long, value_name = "PATTERN", value_parser = glob::Pattern::new, help_heading = "Images")]
    skip_image: Vec<glob::Pattern>,
}

fn image_name(word: &str) -> Result<String, &'static str> {
    let image = Image::parse(word).ok_or("this is not an image's name")?;
    Ok(image.to_string())
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    Draft::check_target(&args.to)?;
    let key = args.sign_key.as_deref().map(|path| unlock(path, session));
    let key = key.transpose()?;
    let earlier = open_earlier(&args, session).await?;

    let mut stack = args.source.pack(session).await?;
    for written in &args.image {
        let pulled = match args.source.image_registry() {
            Some(registry) => image::in_registry(written, registry),
            None => written.clone(),
        };
        stack.images.insert(written.clone(), pulled);
    }
    let recipe = Recipe {
        stack,
        platforms: args.platform,
        skip_images: &args.skip_image,
        since: earlier.as_ref().map(|earlier| &earlier.package),
        key: key.as_ref(),
    };

    let client = args.source.registry_client(session);
    let draft = session.transfer(Draft::new(&client, recipe)).await?;
    let mut kept = 0;
    if !session.globals.dry_run {
        kept = session.transfer(draft.write(&client, &args.to)).await?;
    }
    Ok(describe(&draft, &args.to, session).with("bytesKept", kept))
}

fn unlock(path: &Path, session: &Session) -> Result<SecretKey> {
    let file = KeyFile::read(path)?;
    let mut password = String::new();
    if file.has_password() {
        password = match keygen::given_password() {
            Some(password) => password,
            None if session.can_prompt() => {
                session.ask_password(&format!("Password of {}", path.display()))?
            }
            None => {
                let message = format!("{} has a password.", path.display());
                let fix = format!("Set {}, or run this on a terminal.", keygen::VARIABLE);
                return Err(Failure::bad_input(message).fix(fix));
            }
        };
    }
    file.unlock(password)
}

async fn open_earlier(args: &Args, session: &Session) -> Result<Option<Opened>> {
    let Some(word) = &args.since else {
        return Ok(None);
    };
    if let Ok(earlier) = Path::new(word).canonicalize()
        && args.to.canonicalize().is_ok_and(|new| new == earlier)
    {
        let message = "--to and --since name one file, whose layers would be lost.";
        return Err(Failure::bad_input(message).fix("Give the new package a name of its own."));
    }
    let client = args.source.registry_client(session);
    let opened = args.source.access.open(word, client, session).await;
    opened.map(Some)
}

fn describe(draft: &Draft, path: &Path, session: &Session) -> Output {
    let contents = &draft.contents;
    let file = path.to_string_lossy();
    let verb = if session.globals.dry_run {
        "Would write"
    } else {
        "Wrote"
    };
    let mut lines = vec![format!(
        "{verb} {file}: {} with {}, {}.",
        inspect::title(contents),
        text::count(contents.images.len(), "image"),
        text::bytes(draft.size())
    )];
    lines.extend(inspect::left_out(contents));
    inspect::with_contents(Output::text(lines.join("\n")), contents)
        .with("package", file)
        .with("digest", draft.digest())
        .with("size", draft.size())
        .with("dryRun", session.globals.dry_run)
}
