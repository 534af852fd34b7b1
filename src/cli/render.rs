use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::Session;
use super::source::{SourceArgs, connect_if};
use crate::cluster::Resource;
use crate::failure::Result;
use crate::finding::Finding;
use crate::k8s::kinds;
use crate::manifest::{self, Json};
use crate::render::{Loaded, Purpose};
use crate::report::Output;
use crate::stack::Stack;

/// Not base64, so a server refuses a masked Secret instead of storing the mask.
const MASK: &str = "(hidden)";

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
    let cluster = connect_if(args.online, session).await?;
    let Loaded {
        stack,
        secrets,
        is_bundle,
        ..
    } = args
        .source
        .load_for(Purpose::Install, None, session, cluster.as_ref())
        .await?;
    stack
        .with_used()
        .into_iter()
        .flat_map(|stack| &stack.findings)
        .for_each(|finding| session.events().notice(finding.clone()));
    let mut objects = placed(&stack, is_bundle || session.namespace().is_some());
    let secrets: Vec<String> = secrets
        .into_iter()
        .flat_map(|secret| [BASE64_STANDARD.encode(&secret), secret])
        .collect();
    if !args.show_secrets
        && objects
            .iter_mut()
            .map(|object| mask(object, &secrets))
            .filter(|masked| *masked)
            .count()
            > 0
    {
        session.events().notice(
            Finding::note("secrets-hidden", "Secret values are hidden.")
                .fix("Add --show-secrets to print them."),
        );
    }
    let mut output = Output::default();
    if session.globals.output == Some(super::Format::Json) {
        output.json.insert("objects".into(), objects.into());
    } else {
        output.text = manifest::to_yaml_documents(&objects);
    }
    Ok(output)
}

/// Every object, with a missing namespace filled in where the bundle or the user has named one.
fn placed(stack: &Stack, named: bool) -> Vec<Value> {
    let crds = stack.objects().filter(|object| object.key().is_crd());
    let defined: Vec<Resource> = crds
        .flat_map(|crd| Resource::defined_by(&crd.value))
        .collect();
    let mut objects = Vec::new();
    for install in stack.with_used() {
        for component in &install.components {
            let namespace =
                component
                    .namespace
                    .as_deref()
                    .or(Some(install.id.namespace.as_str())
                        .filter(|_| named || install.id != stack.id));
            for mut object in component.objects.iter().map(|object| object.value.clone()) {
                let cluster_wide = kinds::is_cluster_wide(object.group(), object.kind())
                    || defined.iter().any(|resource| {
                        !resource.namespaced && resource.serves(object.api_version(), object.kind())
                    });
                if let Some(namespace) =
                    namespace.filter(|_| !cluster_wide && object.namespace().is_none())
                {
                    object.set("metadata.namespace", namespace);
                }
                objects.push(object);
            }
        }
    }
    objects
}

/// Says whether anything was masked.
fn mask(object: &mut Value, secrets: &[String]) -> bool {
    let mut masked = false;
    if object.kind() == "Secret" && object.group().is_empty() {
        for field in ["data", "stringData"] {
            if object.at(field).is_null()
                || object
                    .at(field)
                    .as_object()
                    .is_some_and(|map| map.is_empty())
            {
                continue;
            }
            let hidden = object.remove(field).unwrap_or_default();
            object.map_mut("data").extend(
                hidden
                    .entries("")
                    .map(|(key, _)| (key.clone(), MASK.into())),
            );
            masked = true;
        }
        if object
            .annotation("kubectl.kubernetes.io/last-applied-configuration")
            .is_some()
        {
            object
                .map_mut("metadata.annotations")
                .remove("kubectl.kubernetes.io/last-applied-configuration");
        }
    }
    manifest::each_string(object, &mut |text| {
        for secret in secrets {
            // A very short secret would be found inside any word.
            if text == secret || (secret.len() >= 4 && text.contains(secret)) {
                (*text, masked) = (text.replace(secret, MASK), true);
            }
        }
    });
    masked
}
