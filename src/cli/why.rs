use super::wait::kind_and_name;
use super::{Session, status};
use crate::cluster::{Cluster, Discovery, Resource};
use crate::diagnose::{self, Scan};
use crate::failure::{Exit, Failure, Result};
use crate::finding::Severity;
use crate::release::store;
use crate::report::Output;
use crate::text;

/// Find out why something is not ready, whoever installed it. Changes nothing, and exits 1 if it finds a fault
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hubwright why -n shop                   Everything in a namespace
  hubwright why deployment/web -n shop    One object, and whatever it waits for
  hubwright why -A                        The whole cluster")]
pub(super) struct Args {
    /// Objects, such as deployment/web, or the name of an install or Helm release [default: all in the namespace]
    #[arg(value_name = "KIND/NAME")]
    objects: Vec<String>,
    /// Look in every namespace, and at what belongs to none
    #[arg(short = 'A', long, conflicts_with = "objects")]
    all_namespaces: bool,
}

pub(super) async fn run(args: Args, session: &Session) -> Result<Output> {
    if let [name] = args.objects.as_slice()
        && is_an_install(session, name).await
    {
        return status::run(
            status::Args {
                name: name.clone(),
                fleet: Default::default(),
            },
            session,
        )
        .await;
    }
    let named: Vec<_> = args
        .objects
        .iter()
        .map(|word| kind_and_name(word))
        .collect::<Result<_>>()?;
    let cluster = session.connect().await?;
    let namespace = session.namespace().unwrap_or(&cluster.endpoint().namespace);
    let (scan, place) = if named.is_empty() {
        let namespace = place_to_look(&cluster, session, args.all_namespaces).await?;
        let place = format!("in {}", namespace.unwrap_or("the cluster"));
        (diagnose::scan(&cluster, namespace).await?, place)
    } else {
        let discovery = cluster.discovery().await?;
        let mut resolved = Vec::new();
        for (kind, name) in named {
            resolved.push((resolve(&discovery, kind)?, name));
        }
        let place = format!("with {}", text::list(&args.objects, 4));
        (
            diagnose::scan_named(&cluster, &resolved, namespace).await?,
            place,
        )
    };

    let output = Output::text(verdict(&scan, &place, &args, session))
        .with("examined", scan.examined)
        .with("unread", scan.unread);
    let is_faulty = scan
        .findings
        .iter()
        .any(|finding| finding.severity != Severity::Note);
    Ok(Output {
        findings: scan.findings,
        exit: if is_faulty { Exit::Failed } else { Exit::Done },
        ..output
    })
}

async fn is_an_install(session: &Session, word: &str) -> bool {
    if !text::is_dns_label(word) {
        return false;
    }
    let Ok(cluster) = session.connect().await else {
        return false;
    };
    let found = store::unique(&cluster, session.namespace(), word).await;
    !matches!(found, Ok(None))
}

fn resolve(discovery: &Discovery, kind: &str) -> Result<Resource> {
    let found = discovery.named(kind).cloned();
    found.ok_or_else(|| discovery.no_such_kind(kind, "See `kubectl api-resources`."))
}

fn verdict(scan: &Scan, place: &str, args: &Args, session: &Session) -> String {
    let words = match scan.findings.as_slice() {
        [] if scan.examined == 0 => {
            let everywhere = session.command(&["why", "-A"]);
            format!("There is nothing to examine {place}. To look everywhere:\n  {everywhere}")
        }
        [] if args.objects.is_empty() => {
            let examined = text::count(scan.examined, "object");
            format!("Nothing is wrong {place} ({examined} examined).")
        }
        [] => format!("Nothing is wrong {place}."),
        findings => Output::describe_for_stdout(findings),
    };
    if scan.unread.is_empty() {
        return words;
    }
    let unread = text::list(&scan.unread, 5);
    format!("{words}\n\nNot examined, as they could not be listed: {unread}.")
}

/// `None` for the whole cluster. A mistyped namespace must not pass for a healthy one.
#[allow(clippy::fn_params_excessive_bools, reason = "it is the flag -A")]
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
