use serde_json::Value;

use super::Session;
use super::source::SourceArgs;
use crate::cluster::{Cluster, Discovery, Resource};
use crate::diagnose::Scope;
use crate::failure::{Failure, Result};
use crate::manifest::Json;
use crate::plan::Plan;
use crate::report::Output;
use crate::wait::{self, Target};
use crate::{apply, text};

/// Wait until objects are ready, whoever applied them. One that does not exist yet is waited for too
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright wait deployment/web job/migrate -n shop
  hubwright wait -f app.yaml -n shop --timeout 10m
  hubwright wait -f -")]
pub(super) struct Args {
    /// Objects, such as deployment/web
    #[arg(value_name = "KIND/NAME", required_unless_present = "filename")]
    objects: Vec<String>,
    /// Wait for every object of a file, folder, URL, chart or bundle
    #[arg(short, long, value_name = "SOURCE")]
    filename: Vec<String>,
    /// Descend into folders
    #[arg(short = 'R', long)]
    recursive: bool,
    #[command(flatten)]
    options: wait::Options,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let named: Vec<_> = args
        .objects
        .iter()
        .map(|word| kind_and_name(word))
        .collect::<Result<_>>()?;
    let cluster = session.connect().await?;
    let (mut targets, mut scope) = (Vec::new(), Scope::new());
    if !args.filename.is_empty() {
        let stack = SourceArgs::of(args.filename, args.recursive)
            .load(session, Some(&cluster))
            .await?;
        let plan = Plan::arranged(&cluster, stack).await?;
        scope.extend(
            plan.items()
                .map(|item| (item.key.clone(), Some(item.object.origin.clone()))),
        );
        targets = targets_of(&cluster, &plan, &scope).await?;
    }
    let discovery = cluster.discovery().await?;
    let namespace = session.namespace().unwrap_or(&cluster.endpoint().namespace);
    for (kind, name) in named {
        let resource = resource_named(&discovery, kind)?;
        let live = if resource.is_known() {
            cluster.get(&resource, Some(namespace), name).await?
        } else {
            None
        };
        let mut target = [live.map_or_else(
            || Target::new(&resource, Some(namespace), name),
            |live| Target::of(&resource, &live, |_| true),
        )];
        wait::expect_status(&cluster, &mut target, &[]).await;
        scope.extend(target.iter().map(|target| (target.key.clone(), None)));
        targets.extend(target);
    }
    let standings = wait::until_ready(&cluster, "wait", targets, &scope, args.options).await?;
    let keys: Vec<_> = standings.iter().map(|standing| &standing.key).collect();
    Ok(Output::text(format!("Ready: {}.", text::list(&keys, 5))).with("objects", keys))
}

pub(super) fn kind_and_name(word: &str) -> Result<(&str, &str)> {
    let parts = word
        .split_once('/')
        .filter(|(kind, name)| !kind.is_empty() && !name.is_empty() && !name.contains('/'));
    parts.ok_or_else(|| {
        Failure::bad_input(format!("{word} is not KIND/NAME."))
            .fix("Write it as deployment/web, or pass a file with -f.")
    })
}

/// A kind that is written with its group may be defined while we wait. A bare word that nothing serves is a slip.
fn resource_named(discovery: &Discovery, word: &str) -> Result<Resource> {
    let later = word
        .split_once('.')
        .map(|(kind, group)| Resource::unknown(group, kind));
    discovery.named(word).cloned().or(later).ok_or_else(|| {
        let fix = match text::closest(word, discovery.listable().map(|resource| &*resource.plural)) {
            Some(likely) => format!("Did you mean {likely}?"),
            None => "To wait for a kind that is not defined yet, give its group: widgets.example.org/NAME.".to_owned(),
        };
        Failure::bad_input(format!("The cluster has no kind named {word}.")).fix(fix)
    })
}

async fn targets_of(cluster: &Cluster, plan: &Plan, scope: &Scope) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for step in plan.steps.iter().filter(|step| step.hook.is_none()) {
        for item in step
            .items
            .iter()
            .filter(|item| item.object.value.annotation("helm.sh/hook").is_none())
        {
            let resource = item
                .resource
                .clone()
                .unwrap_or_else(|| Resource::unknown(&item.key.group, &item.key.kind));
            let rule = apply::rule_for(&step.ready, &item.key);
            targets.push(Target {
                rule,
                ..Target::of(&resource, &item.object.value, |service| {
                    scope.contains_key(service)
                })
            });
        }
        let others = step.ready.iter().filter(|rule| {
            !scope
                .keys()
                .any(|key| crate::k8s::readiness::rule_is_for(rule, key))
        });
        targets.extend(apply::targets_of_rules(cluster, others, std::iter::empty()).await?);
    }
    let shipped: Vec<&Value> = plan.items().map(|item| &item.object.value).collect();
    wait::expect_status(cluster, &mut targets, &shipped).await;
    Ok(targets)
}
