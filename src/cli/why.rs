use super::Session;
use super::wait::kind_and_name;
use crate::cluster::{Cluster, Resource};
use crate::diagnose::{self, Survey};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Severity;
use crate::report::{self, Output};
use crate::text;

/// Find out why something is not ready, whoever installed it. Changes nothing, and exits 1 if it finds a fault
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright why -n shop                   Everything in a namespace
  hubwright why deployment/web -n shop    One object, and whatever it waits for
  hubwright why -A                        The whole cluster")]
pub(super) struct Args {
    /// Objects, such as deployment/web [default: all in the namespace]
    #[arg(value_name = "KIND/NAME")]
    objects: Vec<String>,
    /// Look in every namespace, and at what belongs to none
    #[arg(short = 'A', long, conflicts_with = "objects")]
    all_namespaces: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    let named: Vec<_> = args
        .objects
        .iter()
        .map(|word| kind_and_name(word))
        .collect::<Result<_>>()?;
    let cluster = session.connect().await?;
    let namespace = session.namespace().unwrap_or(&cluster.endpoint().namespace);
    let (survey, place) = if named.is_empty() {
        let namespace = place_to_look(&cluster, session, args.all_namespaces).await?;
        (
            diagnose::survey(&cluster, namespace).await?,
            format!("in {}", namespace.unwrap_or("the cluster")),
        )
    } else {
        let discovery = cluster.discovery().await?;
        let resolve = |(kind, name)| {
            let likely =
                || text::closest(kind, discovery.listable().map(|resource| &*resource.plural));
            let unknown = || {
                let fix = likely().map_or("See `kubectl api-resources`.".into(), |likely| {
                    format!("Did you mean {likely}?")
                });
                Failure::bad_input(format!("The cluster has no kind named {kind}.")).fix(fix)
            };
            Ok((discovery.named(kind).ok_or_else(unknown)?.clone(), name))
        };
        let named: Vec<_> = named.into_iter().map(resolve).collect::<Result<_>>()?;
        (
            diagnose::survey_named(&cluster, &named, namespace).await?,
            format!("with {}", text::list(&args.objects, 4)),
        )
    };
    let Survey {
        findings,
        examined,
        unread,
    } = survey;
    let mut words = match findings.as_slice() {
        [] if examined == 0 => {
            format!(
                "There is nothing to examine {place}. To look everywhere:\n  {}",
                session.command(&["why", "-A"])
            )
        }
        [] if args.objects.is_empty() => {
            format!(
                "Nothing is wrong {place} ({} examined).",
                text::count(examined, "object")
            )
        }
        [] => format!("Nothing is wrong {place}."),
        findings => report::describe(findings),
    };
    if !unread.is_empty() {
        words = format!(
            "{words}\n\nNot examined, as they could not be listed: {}.",
            text::list(&unread, 5)
        );
    }
    let is_faulty = findings
        .iter()
        .any(|finding| finding.severity != Severity::Note);
    let output = Output::text(words)
        .with("examined", examined)
        .with("unread", unread);
    Ok(Output {
        findings,
        exit: if is_faulty { Exit::Failed } else { Exit::Done },
        ..output
    })
}

/// `None` for the whole cluster. A mistyped namespace must not pass for a healthy one.
pub(super) async fn place_to_look<'a>(
    cluster: &'a Cluster,
    session: &'a Session,
    everywhere: bool,
) -> Result<Option<&'a str>> {
    match session.namespace() {
        Some(_) if everywhere => Err(Failure::bad_input("Give either -n or -A, not both.")),
        None if everywhere => Ok(None),
        given => {
            let name = given.unwrap_or(&cluster.endpoint().namespace);
            match cluster.get(&Resource::NAMESPACES, None, name).await {
                Ok(None) => Err(Failure::bad_input(format!("There is no namespace {name}."))
                    .fix("Check -n, or look everywhere with -A.")),
                _ => Ok(Some(name)),
            }
        }
    }
}
