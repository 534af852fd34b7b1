//! `render`: the objects of a source, as they would be applied.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::source::SourceArgs;
use super::{Format, Session};
use crate::failure::Result;
use crate::finding::{Finding, FindingId};
use crate::manifest::{self, Json};
use crate::plan::Scopes;
use crate::render::Purpose;
use crate::report::Output;
use crate::stack::{InstallId, Stack};

/// Not base64, so a server refuses a masked Secret instead of storing the mask.
const MASK: &str = "(hidden)";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Print the objects that a source gives
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright render ./my-bundle --set replicas=3
  hubwright render flannel --online
  hubwright render manifests/ -R -o json")]
pub(super) struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Ask the cluster for its facts and the recorded values, as install does
    #[arg(long, help_heading = None)]
    online: bool,
    /// Print the values of Secrets instead of masking them
    #[arg(long, help_heading = None)]
    show_secrets: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let cluster = if args.online {
        Some(session.connect().await?)
    } else {
        None
    };
    let opening = args
        .source
        .open(Purpose::Install, session, cluster.as_ref());
    let (loaded, _) = opening.await?;
    let stack = &loaded.stack;
    for finding in stack
        .with_used()
        .into_iter()
        .flat_map(|stack| &stack.findings)
    {
        session.events().notice(finding.clone());
    }

    // With no namespace named, the objects are left for kubectl to place.
    let is_named = loaded.is_bundle || session.namespace().is_some();
    let mut objects = placed(stack, if is_named { None } else { Some(&stack.id) });
    if !args.show_secrets && mask_all(&mut objects, &loaded.secrets) {
        let note = Finding::note(FindingId::SecretsHidden, "Secret values are hidden.");
        session
            .events()
            .notice(note.fix("Add --show-secrets to print them."));
    }

    if session.globals.output == Some(Format::Json) {
        let mut output = Output::default();
        output.json.insert("objects".into(), objects.into());
        Ok(output)
    } else if is_under_ci_runner() {
        Ok(Output::text(manifest::to_yaml_documents(&objects)))
    } else {
        Ok(Output {
            verbatim: true,
            ..Output::text(manifest::to_literal_yaml_documents(&objects))
        })
    }
}

/// GitHub's and Azure's, which obey commands in what a step prints.
fn is_under_ci_runner() -> bool {
    ["GITHUB_ACTIONS", "TF_BUILD"]
        .iter()
        .any(|name| std::env::var_os(name).is_some())
}

/// Every object, with a missing namespace filled in. The namespace of the install `unplaced` is not used.
fn placed(stack: &Stack, unplaced: Option<&InstallId>) -> Vec<Value> {
    let scopes = Scopes::of(stack, None);
    let mut objects = Vec::new();
    for install in stack.with_used() {
        let fallback = (unplaced != Some(&install.id)).then_some(&install.id.namespace);
        for component in &install.components {
            for object in &component.objects {
                let mut object = object.value.clone();
                if let Some(namespace) = component.namespace.as_ref().or(fallback)
                    && object.namespace().is_none()
                {
                    scopes.place(&mut object, namespace);
                }
                objects.push(object);
            }
        }
    }
    objects
}

/// Says whether anything was masked.
fn mask_all(objects: &mut [Value], secret_values: &[String]) -> bool {
    let spellings: Vec<String> = secret_values
        .iter()
        .flat_map(|secret| [BASE64_STANDARD.encode(secret), secret.clone()])
        .collect();

    let mut masked = false;
    for object in objects {
        if object.kind() == "Secret" && object.group().is_empty() {
            masked |= mask_secret(object);
        }
        masked |= mask_values(object, &spellings);
    }
    masked
}

fn mask_secret(secret: &mut Value) -> bool {
    let mut masked = false;
    for field in ["data", "stringData"] {
        let values = secret.at(field);
        if values.is_null() || values.as_object().is_some_and(|map| map.is_empty()) {
            continue;
        }
        let hidden = secret.remove(field).unwrap_or_default();
        let masks = hidden
            .entries("")
            .map(|(key, _)| (key.clone(), MASK.into()));
        secret.map_mut("data").extend(masks);
        masked = true;
    }
    if secret.annotation(LAST_APPLIED).is_some() {
        secret.map_mut("metadata.annotations").remove(LAST_APPLIED);
    }
    masked
}

fn mask_values(object: &mut Value, secrets: &[String]) -> bool {
    let mut masked = false;
    manifest::each_string(object, &mut |text| {
        for secret in secrets {
            // A very short secret would be found inside any word.
            if text == secret || (secret.len() >= 4 && text.contains(secret)) {
                *text = text.replace(secret, MASK);
                masked = true;
            }
        }
    });
    masked
}
