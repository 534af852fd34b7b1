//! Which of a cluster's certificate requests may be approved. An approval hands out a credential for the hub.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::Value;
use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::token::ACCOUNT_USER;
use crate::cluster::Filter;
use crate::manifest::Json;

const SIGNER: &str = "kubernetes.io/kube-apiserver-client";
const PREFIX: &str = "system:open-cluster-management";
const GRPC_USER: &str = "system:serviceaccount:open-cluster-management-hub:grpc-server-sa";

/// The requests of a cluster's agent. Those of its add-ons carry the same label, and the hub approves them itself.
pub(super) fn of_cluster(cluster: &str) -> Filter {
    Filter::labels(format!(
        "open-cluster-management.io/cluster-name={cluster},!open-cluster-management.io/addon-name"
    ))
}

pub(super) fn is_approved(csr: &Value) -> bool {
    csr.condition("Approved").is_some() && csr.condition("Failed").is_none()
}

pub(super) fn is_pending(csr: &Value) -> bool {
    ["Approved", "Denied", "Failed"]
        .iter()
        .all(|outcome| csr.condition(outcome).is_none())
}

/// The common name that the request asks for, if it is exactly what this cluster's agent would ask for.
fn agent(csr: &Value, cluster: &str) -> Result<String, String> {
    if csr.text("spec.signerName") != SIGNER {
        return Err(format!(
            "its signer is {}, not {SIGNER}",
            csr.text("spec.signerName")
        ));
    }
    if let Some(usage) = csr
        .texts("spec.usages")
        .find(|usage| !["digital signature", "key encipherment", "client auth"].contains(usage))
    {
        return Err(format!("it asks for the usage {usage}"));
    }
    let (names, groups) = subject(csr).ok_or("its request cannot be read")?;
    let own_group = format!("{PREFIX}:{cluster}");
    let is_agent = |name: &str| {
        name.strip_prefix(&format!("{own_group}:"))
            .is_some_and(|id| !id.is_empty() && !id.contains(':'))
    };
    if let Some(group) = groups
        .iter()
        .find(|group| **group != own_group && **group != format!("{PREFIX}:managed-clusters"))
    {
        return Err(format!("it asks to be in the group {group}"));
    }
    match names.as_slice() {
        [name] if is_agent(name) && groups.contains(&own_group) => Ok(name.clone()),
        _ => Err(format!(
            "its subject {} is not an agent of {cluster}",
            names.join(", ")
        )),
    }
}

/// Common names and organisations, which become the user and the groups.
fn subject(csr: &Value) -> Option<(Vec<String>, Vec<String>)> {
    let pem = BASE64.decode(csr.text("spec.request")).ok()?;
    // The signer and this parser might each pick a different one of several blocks.
    if String::from_utf8_lossy(&pem).matches("-----BEGIN").count() != 1 {
        return None;
    }
    let (_, block) = x509_parser::pem::parse_x509_pem(&pem).ok()?;
    let (_, request) = X509CertificationRequest::from_der(&block.contents).ok()?;
    let subject = &request.certification_request_info.subject;
    let names = subject
        .iter_common_name()
        .map(|name| name.as_str().ok().map(str::to_owned))
        .collect::<Option<_>>()?;
    let groups = subject
        .iter_organization()
        .map(|name| name.as_str().ok().map(str::to_owned))
        .collect::<Option<_>>()?;
    Some((names, groups))
}

fn is_from_bootstrap_user(csr: &Value) -> bool {
    let user = csr.text("spec.username");
    let is_bootstrapper = csr
        .texts("spec.groups")
        .any(|group| group == "system:bootstrappers:managedcluster");
    user == ACCOUNT_USER
        || user == GRPC_USER
        || (user.starts_with("system:bootstrap:") && is_bootstrapper)
}

#[derive(Clone, Default)]
pub(crate) struct Policy {
    /// Take requests from any user and any number of agents. Signer and subject are checked all the same.
    pub any_requester: bool,
    /// If not empty, only these common names.
    pub agents: Vec<String>,
    /// The token that was made for this cluster alone, which tells its request from others.
    pub credential_id: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Verdict<'a> {
    pub approve: Vec<&'a Value>,
    pub approved: Vec<&'a Value>,
    pub denied: Vec<&'a Value>,
    /// Pending, and why each must not be approved.
    pub unfit: Vec<(&'a Value, String)>,
    /// Pending requests of several agents, oldest first, each with its common name. None of them is approved.
    pub rivals: Vec<(&'a Value, String)>,
}

pub(super) fn judge<'a>(csrs: &'a [Value], cluster: &str, policy: &Policy) -> Verdict<'a> {
    let mut verdict = Verdict::default();
    let (mut pending, mut settled) = (Vec::new(), Vec::new());
    for csr in csrs {
        let user = csr.text("spec.username");
        match agent(csr, cluster) {
            // A renewal, which the hub approves itself.
            Ok(name) if name == user => {}
            Ok(name) if is_approved(csr) => settled.push((csr, name)),
            Ok(_) if !is_pending(csr) => verdict.denied.push(csr),
            Ok(_) if !policy.any_requester && !is_from_bootstrap_user(csr) => {
                verdict.unfit.push((
                    csr,
                    format!("it comes from {user}, who is not this hub's bootstrap user"),
                ));
            }
            Ok(name) if !policy.agents.is_empty() && !policy.agents.contains(&name) => {
                verdict
                    .unfit
                    .push((csr, format!("{name} is not among --requesters")));
            }
            Ok(name) => pending.push((csr, name)),
            Err(reason) if is_pending(csr) => verdict.unfit.push((csr, reason)),
            Err(_) => {}
        }
    }
    let is_ours = |csr: &Value| {
        let ids = csr
            .at("spec.extra")
            .get("authentication.kubernetes.io/credential-id")
            .unwrap_or(&Value::Null);
        ids.texts("")
            .any(|id| Some(id) == policy.credential_id.as_deref())
    };
    if pending.iter().chain(&settled).any(|(csr, _)| is_ours(csr)) {
        pending.retain(|(csr, _)| is_ours(csr));
    } else if policy.agents.is_empty() && !policy.any_requester {
        // What was waiting when another agent was chosen has been passed over, and a second accept must not take it.
        pending.retain(|(csr, name)| {
            let chosen = settled
                .iter()
                .find(|(other, agent)| agent != name && revision(other) > revision(csr));
            verdict.unfit.extend(
                chosen.map(|(_, agent)| (*csr, format!("{name} was passed over for {agent}"))),
            );
            chosen.is_none()
        });
        if pending
            .iter()
            .map(|(_, name)| name)
            .collect::<BTreeSet<_>>()
            .len()
            > 1
        {
            pending.sort_by_key(|(csr, _)| revision(csr));
            verdict.rivals = std::mem::take(&mut pending);
        }
    }
    verdict.approve = pending.into_iter().map(|(csr, _)| csr).collect();
    verdict.approved = settled.into_iter().map(|(csr, _)| csr).collect();
    verdict
}

/// Timestamps have whole seconds only, which cannot order two requests.
fn revision(csr: &Value) -> u128 {
    csr.text("metadata.resourceVersion")
        .parse()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn request(revision: u32, name: &str, group: &str) -> Value {
        let mut params = rcgen::CertificateParams::default();
        params
            .distinguished_name
            .push(rcgen::DnType::CommonName, name);
        params
            .distinguished_name
            .push(rcgen::DnType::OrganizationName, group);
        let pem = params
            .serialize_request(&rcgen::KeyPair::generate().unwrap())
            .unwrap()
            .pem()
            .unwrap();
        json!({
            "metadata": {"name": format!("csr-{revision}"), "resourceVersion": revision.to_string()},
            "spec": {"signerName": SIGNER, "usages": ["client auth"], "username": ACCOUNT_USER, "request": BASE64.encode(pem)},
        })
    }

    fn from_agent(revision: u32, id: &str) -> Value {
        request(
            revision,
            &format!("{PREFIX}:edge:{id}"),
            &format!("{PREFIX}:edge"),
        )
    }

    fn with(mut csr: Value, path: &str, value: Value) -> Value {
        csr.set(path, value);
        csr
    }

    fn approved(csr: Value) -> Value {
        with(
            csr,
            "status.conditions",
            json!([{"type": "Approved", "status": "True"}]),
        )
    }

    fn approves(csrs: &[Value], policy: &Policy) -> Vec<String> {
        judge(csrs, "edge", policy)
            .approve
            .iter()
            .map(|csr| csr.name().to_owned())
            .collect()
    }

    #[test]
    fn no_flag_approves_more_than_an_agent_may_have() {
        let (name, group) = (format!("{PREFIX}:edge:a"), format!("{PREFIX}:edge"));
        let twice = BASE64
            .decode(from_agent(1, "a").text("spec.request"))
            .unwrap()
            .repeat(2);
        let unfit = [
            request(1, &name, "system:masters"),
            request(1, &name, &format!("{PREFIX}:managed-clusters")),
            request(1, "admin", &group),
            request(1, &format!("{PREFIX}:edge-2:a"), &group),
            request(1, &format!("{name}:b"), &group),
            with(
                from_agent(1, "a"),
                "spec.signerName",
                json!("kubernetes.io/kubelet-serving"),
            ),
            with(
                from_agent(1, "a"),
                "spec.usages",
                json!(["client auth", "cert sign"]),
            ),
            with(from_agent(1, "a"), "spec.request", json!("bm8=")),
            with(
                from_agent(1, "a"),
                "spec.request",
                json!(BASE64.encode(twice)),
            ),
        ];
        let verdict = judge(
            &unfit,
            "edge",
            &Policy {
                any_requester: true,
                ..Policy::default()
            },
        );
        assert_eq!(
            (verdict.approve.len(), verdict.unfit.len()),
            (0, unfit.len())
        );
    }

    #[test]
    fn the_requester_must_be_a_bootstrap_user() {
        let csrs = [with(
            from_agent(1, "a"),
            "spec.username",
            json!(format!("{ACCOUNT_USER}-2")),
        )];
        assert!(approves(&csrs, &Policy::default()).is_empty());
        assert_eq!(
            approves(
                &csrs,
                &Policy {
                    any_requester: true,
                    ..Policy::default()
                }
            ),
            ["csr-1"]
        );
    }

    #[test]
    fn after_a_rejoin_the_new_agent_is_approved() {
        assert_eq!(
            approves(
                &[approved(from_agent(1, "old")), from_agent(2, "new")],
                &Policy::default()
            ),
            ["csr-2"]
        );
    }

    #[test]
    fn rivals_wait_for_a_choice_and_the_loser_stays_out() {
        let csrs = [from_agent(2, "b"), from_agent(1, "a")];
        let verdict = judge(&csrs, "edge", &Policy::default());
        assert!(verdict.approve.is_empty() && verdict.rivals.last().unwrap().1.ends_with(":b"));
        assert_eq!(
            approves(
                &csrs,
                &Policy {
                    agents: vec![format!("{PREFIX}:edge:a")],
                    ..Policy::default()
                }
            ),
            ["csr-1"]
        );
        assert!(
            approves(
                &[from_agent(2, "b"), approved(from_agent(3, "a"))],
                &Policy::default()
            )
            .is_empty()
        );
    }

    #[test]
    fn our_own_token_settles_a_rivalry() {
        let ours = with(
            from_agent(1, "a"),
            "spec.extra",
            json!({"authentication.kubernetes.io/credential-id": ["JTI=1"]}),
        );
        assert_eq!(
            approves(
                &[ours, from_agent(2, "b")],
                &Policy {
                    credential_id: Some("JTI=1".into()),
                    ..Policy::default()
                }
            ),
            ["csr-1"]
        );
    }
}
