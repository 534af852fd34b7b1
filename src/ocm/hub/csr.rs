//! Which of a cluster's certificate requests may be approved. An approval hands out a credential for the hub.

use std::collections::BTreeSet;

use serde_json::Value;
use x509_parser::prelude::{FromDer, X509CertificationRequest};

use super::token::SERVICE_ACCOUNT_USER;
use crate::cluster::{ApiResult, Cluster, Filter, Resource};
use crate::k8s::ocm::Csr;

const SIGNER: &str = "kubernetes.io/kube-apiserver-client";
const PREFIX: &str = "system:open-cluster-management";
const GRPC_USER: &str = "system:serviceaccount:open-cluster-management-hub:grpc-server-sa";

const CLIENT_USAGES: [&str; 3] = ["digital signature", "key encipherment", "client auth"];

/// The requests of a cluster's agent. Those of its add-ons carry the same label, and the hub approves them itself.
pub(in crate::ocm) async fn list(hub: &Cluster, cluster: &str) -> ApiResult<Vec<Value>> {
    let labels = format!("{}={cluster},!{}", Csr::CLUSTER_LABEL, Csr::ADDON_LABEL);
    hub.list(&Resource::CSRS, None, &Filter::labels(labels))
        .await
}

/// How many different agents have been given a certificate, as far as the hub still has their requests.
pub(in crate::ocm) fn approved_agents(csrs: &[Value], cluster: &str) -> usize {
    let approved = csrs.iter().map(Csr).filter(|csr| csr.is_approved());
    let agents: BTreeSet<String> = approved
        .filter_map(|csr| agent(csr, cluster).ok())
        .collect();
    agents.len()
}

/// The common name that the request asks for, if it is exactly what this cluster's agent would ask for.
fn agent(csr: Csr<'_>, cluster: &str) -> Result<String, String> {
    if csr.signer() != SIGNER {
        return Err(format!("its signer is {}, not {SIGNER}", csr.signer()));
    }
    if let Some(usage) = csr.usages().find(|usage| !CLIENT_USAGES.contains(usage)) {
        return Err(format!("it asks for the usage {usage}"));
    }

    let (names, groups) = subject(csr).ok_or("its request cannot be read")?;
    let own_group = format!("{PREFIX}:{cluster}");
    let allowed = [own_group.clone(), format!("{PREFIX}:managed-clusters")];
    if let Some(group) = groups.iter().find(|group| !allowed.contains(group)) {
        return Err(format!("it asks to be in the group {group}"));
    }

    match names.as_slice() {
        [name] if is_agent_in(name, &own_group) && groups.contains(&own_group) => Ok(name.clone()),
        _ => Err(format!(
            "its subject {} is not an agent of {cluster}",
            names.join(", ")
        )),
    }
}

fn is_agent_in(name: &str, group: &str) -> bool {
    name.strip_prefix(&format!("{group}:"))
        .is_some_and(|id| !id.is_empty() && !id.contains(':'))
}

/// Common names and organisations, which become the user and the groups.
fn subject(csr: Csr<'_>) -> Option<(Vec<String>, Vec<String>)> {
    let pem = csr.request()?;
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

fn is_from_bootstrap_user(csr: Csr<'_>) -> bool {
    let user = csr.sender();
    let is_bootstrapper = csr
        .sender_groups()
        .any(|group| group == "system:bootstrappers:managedcluster");
    user == SERVICE_ACCOUNT_USER
        || user == GRPC_USER
        || (user.starts_with("system:bootstrap:") && is_bootstrapper)
}

/// Whose requests are to be approved.
#[derive(Clone, Default)]
pub(crate) struct Policy {
    /// Take requests from any user and any number of agents. Signer and subject are checked all the same.
    pub any_requester: bool,
    /// If not empty, only these common names.
    pub agents: Vec<String>,
    /// The token that was made for this cluster alone, which tells its request from others.
    pub credential_id: Option<String>,
    /// The cluster's agent has a certificate, so a request that was not sent with that token is another's.
    pub only_own_request: bool,
}

/// A well-formed request.
#[derive(Clone, Debug)]
pub(super) struct AgentRequest<'a> {
    pub csr: Csr<'a>,
    /// The common name that it asks for.
    pub agent: String,
}

/// A cluster's requests, sorted by what is to be done with them.
#[derive(Debug, Default)]
pub(super) struct Verdict<'a> {
    pub approve: Vec<AgentRequest<'a>>,
    pub approved: Vec<AgentRequest<'a>>,
    pub denied: Vec<Csr<'a>>,
    /// Pending, and why each must not be approved.
    pub unfit: Vec<(Csr<'a>, String)>,
    /// Pending requests of several agents, oldest first. None of them is approved.
    pub rivals: Vec<AgentRequest<'a>>,
}

pub(super) fn judge<'a>(csrs: &'a [Value], cluster: &str, policy: &Policy) -> Verdict<'a> {
    let mut verdict = Verdict::default();
    for csr in csrs.iter().map(Csr) {
        match agent(csr, cluster) {
            Ok(agent) => verdict.sort(AgentRequest { csr, agent }, policy),
            Err(reason) if csr.is_pending() => verdict.unfit.push((csr, reason)),
            Err(_) => {}
        }
    }

    if let Some(id) = &policy.credential_id
        && (policy.only_own_request || verdict.has_request_sent_with(id))
    {
        verdict
            .approve
            .retain(|request| request.csr.was_sent_with(id));
    } else if policy.agents.is_empty() && !policy.any_requester {
        verdict.drop_passed_over();
        verdict.hold_rivals();
    }
    verdict
}

impl<'a> Verdict<'a> {
    fn sort(&mut self, request: AgentRequest<'a>, policy: &Policy) {
        let csr = request.csr;
        let sender = csr.sender();
        if request.agent == sender {
            // A renewal, which the hub approves itself.
        } else if csr.is_approved() {
            self.approved.push(request);
        } else if !csr.is_pending() {
            self.denied.push(csr);
        } else if !policy.any_requester && !is_from_bootstrap_user(csr) {
            let reason = format!("it comes from {sender}, who is not this hub's bootstrap user");
            self.unfit.push((csr, reason));
        } else if !policy.agents.is_empty() && !policy.agents.contains(&request.agent) {
            let reason = format!("{} is not among --requesters", request.agent);
            self.unfit.push((csr, reason));
        } else {
            self.approve.push(request);
        }
    }

    fn has_request_sent_with(&self, credential_id: &str) -> bool {
        let mut fit = self.approve.iter().chain(&self.approved);
        fit.any(|request| request.csr.was_sent_with(credential_id))
    }

    /// What was waiting when another agent was chosen must not be taken by a second accept.
    fn drop_passed_over(&mut self) {
        for request in std::mem::take(&mut self.approve) {
            let chosen = self.approved.iter().find(|other| {
                other.agent != request.agent && other.csr.revision() > request.csr.revision()
            });
            match chosen {
                Some(chosen) => {
                    let reason = format!("{} was passed over for {}", request.agent, chosen.agent);
                    self.unfit.push((request.csr, reason));
                }
                None => self.approve.push(request),
            }
        }
    }

    fn hold_rivals(&mut self) {
        let agents: BTreeSet<_> = self.approve.iter().map(|request| &request.agent).collect();
        if agents.len() > 1 {
            self.rivals = std::mem::take(&mut self.approve);
            self.rivals.sort_by_key(|request| request.csr.revision());
        }
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD as BASE64;
    use serde_json::json;

    use super::*;
    use crate::json::Json;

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
            "spec": {"signerName": SIGNER, "usages": ["client auth"], "username": SERVICE_ACCOUNT_USER, "request": BASE64.encode(pem)},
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
            .map(|request| request.csr.name().to_owned())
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
            json!(format!("{SERVICE_ACCOUNT_USER}-2")),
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
        assert!(verdict.approve.is_empty() && verdict.rivals.last().unwrap().agent.ends_with(":b"));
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
