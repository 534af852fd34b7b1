//! Whether the cluster has what a component would install, and whose it is.

use super::scope::Scope;
use super::spec::ComponentSpec;
use crate::failure::{Exit, Failure, Result};
use crate::render::env::{Recorded, RenderEnv};
use crate::text;

/// Why `unless` skips the component.
pub(super) async fn present_already(
    env: &dyn RenderEnv,
    spec: &ComponentSpec,
) -> Result<Option<String>> {
    let Some(unless) = &spec.unless else {
        return Ok(None);
    };
    if !env.has(unless).await? {
        return Ok(None);
    }
    let network = unless.network.then_some("a pod network");
    let things = [unless.api.as_deref(), unless.exists.as_deref(), network];
    Ok(Some(format!(
        "the cluster has {} already",
        text::list(things.into_iter().flatten(), 3)
    )))
}

/// Why a `use` of the bundle `name`, whose install has this record, is skipped.
pub(super) async fn why_use_is_skipped(
    env: &dyn RenderEnv,
    user: &Scope<'_>,
    spec: &ComponentSpec,
    name: &str,
    record: Option<Recorded>,
) -> Result<Option<String>> {
    match record.filter(|record| !record.components.is_empty()) {
        Some(record) if made_by_user(&record, name, user) => {
            leave_to_user(env, spec, name, &record.namespace)
                .await
                .map(Some)
        }
        // `unless` never skips what an earlier run of ours installed.
        Some(_) => Ok(None),
        None => present_already(env, spec).await,
    }
}

fn made_by_user(record: &Recorded, name: &str, user: &Scope<'_>) -> bool {
    match record.used {
        Some(used) => !used,
        // An early record of a `use` has the bundle's name as its source, and a bundle that has never run made none.
        None => record.source != name || user.target.record.is_none(),
    }
}

/// Why a `use` leaves the user's own install of that bundle as it is. Refuses if `unless` shows that it will not do.
async fn leave_to_user(
    env: &dyn RenderEnv,
    spec: &ComponentSpec,
    name: &str,
    namespace: &str,
) -> Result<String> {
    if spec.unless.is_none() || present_already(env, spec).await?.is_some() {
        return Ok(format!("you installed {name} in {namespace} yourself"));
    }
    let message = format!(
        "The component {} needs {name}, and the install of that name in {namespace} does not supply it.",
        spec.name
    );
    let status = text::shell_words(["status", name, "-n", namespace]);
    Err(Failure::new(Exit::Refused, message).fix(format!(
        "A bundle never changes an install that you made. Mend or uninstall it, or add --skip {}. \
        To see its state:\n  hubwright {status}",
        text::shell(&spec.name)
    )))
}
