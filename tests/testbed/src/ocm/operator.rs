//! What the two operators share: running with their pod's rights, and keeping objects as wanted.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::{World, has_ready_pod};
use crate::api::{Answer, Api, ApiError};
use crate::wait::{items, name_of, namespace_of, text};

const BACK_OFF: Duration = Duration::from_millis(500);

pub(super) struct Operator {
    /// The argument that starts this operator.
    command: &'static str,
    kind: &'static str,
    session: Option<Session>,
    not_before: Instant,
}

/// An operator from its start to its next error.
pub(super) struct Session {
    pub(super) api: Api,
    written: HashSet<String>,
}

impl Operator {
    pub(super) fn new(command: &'static str, kind: &'static str) -> Self {
        Self {
            command,
            kind,
            session: None,
            not_before: Instant::now(),
        }
    }

    pub(super) fn round(
        &mut self,
        world: &World,
        reconcile: impl FnMut(&mut Session, &Value) -> Answer<()>,
    ) {
        let runs_this = |deployment: &&Value| {
            let arguments = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
            has_ready_pod(deployment)
                && arguments
                    .iter()
                    .map(text)
                    .take(2)
                    .eq(["/registration-operator", self.command])
        };
        let Some(deployment) = world.deployments.iter().find(runs_this) else {
            self.session = None;
            return;
        };
        if Instant::now() < self.not_before {
            return;
        }
        match self.reconcile_all(world, deployment, reconcile) {
            Ok(()) | Err(ApiError { code: 409, .. }) => {}
            Err(error) => {
                let time = jiff::Timestamp::now().strftime("%m%d %H:%M:%S%.6f");
                let failure = format!(
                    "{}Controller reconciliation failed: {}",
                    self.kind, error.message
                );
                let line = format!(
                    "E{time}       1 base_controller.go:159] \"Unhandled Error\" err={failure:?}"
                );
                world.scripts.append_log(deployment, &line);
                (self.session, self.not_before) = (None, Instant::now() + BACK_OFF);
            }
        }
    }

    fn reconcile_all(
        &mut self,
        world: &World,
        deployment: &Value,
        mut reconcile: impl FnMut(&mut Session, &Value) -> Answer<()>,
    ) -> Answer<()> {
        let session = match &mut self.session {
            Some(session) => session,
            none => none.insert(Session::start(world, deployment)?),
        };
        let resources = session.api.try_list(self.kind, "")?;
        resources
            .iter()
            .try_for_each(|resource| reconcile(session, resource))
    }
}

impl Session {
    fn start(world: &World, deployment: &Value) -> Answer<Self> {
        let account = deployment["spec"]["template"]["spec"]["serviceAccountName"]
            .as_str()
            .unwrap_or("default");
        let token = world.admin.token(namespace_of(deployment), account)?;
        let api = Api::connect(world.admin.server(), &world.ca, None)
            .expect("the cluster's own CA")
            .with_token(&token);
        Ok(Self {
            api,
            written: HashSet::new(),
        })
    }

    /// Writes what has not been written yet for this generation of `owner`.
    pub(super) fn ensure(&mut self, owner: &Value, objects: &[Value]) -> Answer<()> {
        for object in objects {
            let key = format!(
                "{} {} {object}",
                owner["metadata"]["uid"], owner["metadata"]["generation"]
            );
            if !self.written.contains(&key) {
                write(&self.api, object)?;
                self.written.insert(key);
            }
        }
        Ok(())
    }

    pub(super) fn remove<'a>(&self, objects: impl IntoIterator<Item = &'a Value>) -> Answer<()> {
        let remove = |object: &Value| {
            self.api
                .try_delete(text(&object["kind"]), namespace_of(object), name_of(object))
        };
        objects.into_iter().try_for_each(remove)
    }
}

/// Gets, then creates or updates: the verbs that upstream needs.
pub(super) fn write(api: &Api, object: &Value) -> Answer<()> {
    let (kind, namespace, name) = (text(&object["kind"]), namespace_of(object), name_of(object));
    let Some(mut live) = api.try_find(kind, namespace, name)? else {
        return api.try_create(object).map(drop);
    };
    for (key, value) in object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "metadata")
    {
        live[key] = value.clone();
    }
    api.request("PUT", &api.path(kind, namespace, name)?, Some(&live))
        .map(drop)
}
