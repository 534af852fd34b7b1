//! `hubwright wait`.

use super::Session;
use super::source::SourceArgs;
use crate::cli::options::WaitArgs;
use crate::cluster::{Cluster, Discovery, Resource};
use crate::diagnose::Scope;
use crate::failure::{Failure, Result};
use crate::k8s::kinds;
use crate::manifest::Json;
use crate::plan::Plan;
use crate::report::Output;
use crate::text;
use crate::wait::{self, Known, Target, TargetBuilder};

/// Wait until objects are ready, whoever applied them. One that does not exist yet is waited for too
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright wait deployment/web job/migrate -n shop
  hubwright wait -f app.yaml -n shop --timeout 10m
  hubwright wait -f -")]
pub(super) struct Args {
    /// Objects, such as deployment/web, or a kind and then its names
    #[arg(value_name = "KIND/NAME", required_unless_present = "filename")]
    objects: Vec<String>,
    /// Wait for every object of a file, folder, URL, chart or bundle
    #[arg(short, long, value_name = "SOURCE")]
    filename: Vec<String>,
    /// Descend into folders
    #[arg(short = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    options: WaitArgs,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let named = kinds_and_names(&args.objects)?;
    let cluster = session.connect().await?;
    let mut targets = Vec::new();
    let mut scope = Scope::new();

    if !args.filename.is_empty() {
        let stack = SourceArgs::of(args.filename, args.recursive)
            .load(session, Some(&cluster))
            .await?;
        let plan = Plan::arranged(&cluster, stack).await?;
        for item in plan.items() {
            scope.insert(item.key.clone(), Some(item.object.origin.clone()));
        }
        targets = targets_of_plan(&cluster, &plan).await?;
    }
    let namespace = session.namespace().unwrap_or(&cluster.endpoint().namespace);
    for (kind, name) in named {
        for target in targets_of_name(&cluster, kind, namespace, name).await? {
            scope.entry(target.key.clone()).or_default();
            targets.push(target);
        }
    }

    let statuses =
        wait::until_ready(&cluster, "wait", targets, &scope, args.options.into()).await?;
    let keys: Vec<_> = statuses.iter().map(|status| &status.key).collect();
    Ok(Output::text(format!("Ready: {}.", text::list(&keys, 5))).with("objects", keys))
}

/// kubectl's two forms: `deployment/web job/seed`, and `deployment web api`.
fn kinds_and_names(words: &[String]) -> Result<Vec<(&str, &str)>> {
    let has_only_bare_words = words.iter().all(|it| !it.is_empty() && !it.contains('/'));
    match words {
        [kind, names @ ..] if has_only_bare_words && !names.is_empty() => {
            Ok(names.iter().map(|name| (&**kind, &**name)).collect())
        }
        _ => words.iter().map(|word| kind_and_name(word)).collect(),
    }
}

pub(super) fn kind_and_name(word: &str) -> Result<(&str, &str)> {
    match word.split_once('/') {
        Some((kind, name)) if !kind.is_empty() && !name.is_empty() && !name.contains('/') => {
            Ok((kind, name))
        }
        _ => Err(Failure::bad_input(format!("{word} is not KIND/NAME."))
            .fix("Write it as deployment/web, or pass a file with -f.")),
    }
}

/// A kind that is written with a custom group may be defined while we wait. Any other that nothing serves is a slip.
fn resource_named(discovery: &Discovery, word: &str) -> Result<Resource> {
    if let Some(resource) = discovery.named(word) {
        return Ok(resource.clone());
    }
    if let Some((kind, group)) = word.split_once('.')
        && let Some((_, without_version)) = group.split_once('.')
        && !kinds::is_built_in(group)
        && !kinds::is_built_in(without_version)
    {
        return Ok(Resource::unknown(group, kind));
    }

    let advice =
        "To wait for a kind that is not defined yet, give its group: widgets.example.org/NAME.";
    Err(discovery.no_such_kind(word, advice))
}

async fn targets_of_name(
    cluster: &Cluster,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Vec<Target>> {
    let resource = resource_named(&*cluster.discovery().await?, kind)?;
    let mut object = None;
    if resource.is_known() {
        object = cluster.get(&resource, Some(namespace), name).await?;
    }

    let key = resource.key(Some(namespace), name);
    let mut builder = TargetBuilder::new(&[], []);
    builder.add(
        &key,
        Some(&resource),
        Known::Awaited(&object.unwrap_or_default()),
    );
    builder.build(cluster).await
}

/// What `install` would have waited for, without the hooks, which only an install runs.
async fn targets_of_plan(cluster: &Cluster, plan: &Plan) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for step in &plan.steps {
        if step.hook.is_some() || step.skipped.is_some() {
            continue;
        }
        let stack = plan.steps_of(step.install).flat_map(|step| &step.items);
        let mut builder = TargetBuilder::new(&step.ready, stack.map(|item| &item.object.value))
            .with_services(plan.items().map(|item| &item.key));
        for item in &step.items {
            let known = match item.object.value.annotation("helm.sh/hook") {
                Some(_) => Known::Finished,
                None => Known::Awaited(&item.object.value),
            };
            builder.add(&item.key, item.resource.as_ref(), known);
        }
        targets.extend(builder.build(cluster).await?);
    }
    Ok(targets)
}
