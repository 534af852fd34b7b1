//! Token Secrets that the server accepts, and the cluster then deletes because their ServiceAccount is absent.

use crate::cluster::Resource;
use crate::finding::{Finding, FindingId};
use crate::preflight::{CheckContext, pinned, unless_doubted};

pub(super) async fn without_account(context: &CheckContext<'_>) -> Vec<Finding> {
    let (planned, accounts) = (&context.shipped, &Resource::SERVICE_ACCOUNTS);
    let mut findings = Vec::new();
    for item in planned.changed() {
        let namespace = item.key.namespace.as_deref();
        let Some(account) = item.token_account() else {
            continue;
        };
        if account == "default" || planned.get(accounts, namespace, account).is_some() {
            continue;
        }
        if !matches!(
            context.facts.get(accounts, namespace, account).await,
            Ok(None)
        ) {
            continue;
        }

        let cause = format!(
            "{} does not exist, and the stack does not create it. The cluster would delete its token Secret at once.",
            accounts.key(namespace, account).located()
        );
        let finding = Finding::certain(FindingId::ReferenceMissing, cause)
            .fix("Add the ServiceAccount to the stack, or correct the Secret's annotation.");
        let may_appear =
            planned.has_custom_resources() || planned.may("create", "", &accounts.plural);
        let doubt = may_appear
            .then_some("One of the stack's pods may create it, so the install waits for it.");
        findings.push(pinned(
            unless_doubted(finding, doubt),
            item,
            "metadata.annotations",
        ));
    }
    findings
}
