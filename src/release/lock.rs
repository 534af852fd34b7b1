//! The lock on an install, kept in its record: one run at a time, and nobody waits long for a run that has died.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Mutex, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

use super::marks;
use super::record::{Record, secret_name};
use crate::cluster::{ApiResult, Cluster, Request, Resource};
use crate::deadline::Deadline;
use crate::event::StepState;
use crate::failure::{Exit, Failure, Result};
use crate::finding::{Finding, FindingId};
use crate::manifest::Json;
use crate::stack::InstallId;

const HOLDER: &str = "hubwright/lock-holder";
const EXPIRES: &str = "hubwright/lock-expires";
/// Tells this run from any other, and lets a run on the same machine see that the holder has died.
const TOKEN: &str = "hubwright/lock-token";
/// The token of the run that let go last, by which it knows its own write if the reply was lost.
const RELEASED_BY: &str = "hubwright/lock-released-by";
const LIFETIME: Duration = Duration::from_secs(30);
const RENEW_EVERY: Duration = Duration::from_secs(10);
/// Writing stops this long before the lock could expire, for requests in flight and clocks that differ.
const MARGIN: Duration = Duration::from_secs(5);
const STEP: &str = "lock";

pub(crate) struct Lock {
    pub id: InstallId,
    held: Arc<Held>,
    renewer: AbortHandle,
}

struct Held {
    token: String,
    /// The Secret as last written.
    secret: Mutex<Value>,
    /// When the lock was last confirmed; `None` once another run has it.
    confirmed: watch::Sender<Option<Instant>>,
}

/// What becomes of the lock with a write.
#[derive(Clone, Copy, PartialEq, Eq)]
enum After {
    Keep,
    Release,
}

/// Who holds the lock in a record's Secret, unless it has expired or its holder is known to be dead.
fn holder(secret: &Value, now: jiff::Timestamp) -> Option<&str> {
    let expires: jiff::Timestamp = secret.annotation(EXPIRES)?.parse().ok()?;
    if expires <= now || secret.annotation(TOKEN).is_some_and(has_died) {
        return None;
    }
    secret.annotation(HOLDER)
}

/// Whether the token is of a process on this machine that has ended.
fn has_died(token: &str) -> bool {
    let mut parts = token.split('/');
    let is_here = this_machine().is_some_and(|machine| parts.next() == Some(&machine));
    let process = parts.next().and_then(|process| process.parse::<u32>().ok());
    is_here && process.is_some_and(|process| std::fs::metadata(format!("/proc/{process}")).is_err())
}

/// Names the set of processes that this one can see, where the system says.
fn this_machine() -> Option<String> {
    use std::os::unix::fs::MetadataExt;
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let processes = std::fs::read_link("/proc/self/ns/pid").ok()?;
    let user = std::fs::metadata("/proc/self").ok()?.uid();
    Some(marks::digest(
        &format!("{boot}{}{user}", processes.display()).into(),
    ))
}

fn this_run() -> String {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname")
        .ok()
        .or_else(|| variable("HOSTNAME"));
    let user = variable("USER")
        .map(|user| format!("{user}@"))
        .unwrap_or_default();
    format!(
        "{user}{} (process {})",
        host.as_deref().map_or("an unnamed host", str::trim),
        std::process::id()
    )
}

impl Lock {
    /// Waits for whoever holds it. Returns the record as it then stood; if there was none, `blank` is stored.
    pub async fn acquire(cluster: &Cluster, blank: &Record) -> Result<(Self, Option<Record>)> {
        let id = &blank.id;
        let machine = this_machine().unwrap_or_default();
        let token = format!(
            "{machine}/{}/{:016x}",
            std::process::id(),
            fastrand::u64(..)
        );

        let mut is_new = false;
        let (secret, began) = loop {
            let live = wait_until_free(cluster, id, &token).await?;
            let began = Instant::now();
            // It is ours already if the reply to the last write was lost.
            is_new = live
                .as_ref()
                .is_none_or(|live| is_new && live.annotation(TOKEN) == Some(&token));
            let mut secret = live.map_or_else(|| blank.to_secret(), Ok)?;
            stamp(&mut secret, &token, After::Keep, cluster);
            match store(cluster, &secret).await {
                Err(error) if error.is_conflict() || (error.is_not_found() && !is_new) => {}
                stored => break (stored?, began),
            }
        };

        let record = if is_new {
            None
        } else {
            Some(Record::from_secret(&secret)?)
        };
        let held = Arc::new(Held {
            token,
            secret: Mutex::new(secret),
            confirmed: watch::Sender::new(Some(began)),
        });
        let renewer = tokio::spawn(renew(cluster.clone(), held.clone())).abort_handle();
        Ok((
            Self {
                id: id.clone(),
                held,
                renewer,
            },
            record,
        ))
    }

    /// Does the work only while the lock is sure to be ours. After an outage it waits until the lock is confirmed,
    /// and gives `None` if it had to drop the work halfway.
    pub async fn while_held<T>(&self, work: impl Future<Output = T>) -> Result<Option<T>> {
        let safe_for = |at: Instant| (LIFETIME - MARGIN).saturating_sub(at.elapsed());
        let mut confirmed = self.held.confirmed.subscribe();
        if !confirmed
            .wait_for(|at| at.is_none_or(|at| !safe_for(at).is_zero()))
            .await
            .is_ok_and(|at| at.is_some())
        {
            return Err(self.lost().await);
        }
        let lapsed = async {
            let left = || {
                confirmed
                    .borrow()
                    .map(safe_for)
                    .filter(|left| !left.is_zero())
            };
            while let Some(left) = left() {
                sleep(left).await;
            }
        };
        tokio::select! {
            result = work => Ok(Some(result)),
            () = lapsed => Ok(None),
        }
    }

    /// Does work that can be begun again, and only while the lock is sure to be ours.
    pub async fn hold_for<T>(&self, work: impl AsyncFn() -> Result<T>) -> Result<T> {
        loop {
            if let Some(result) = self.while_held(work()).await? {
                return result;
            }
        }
    }

    /// Resolves only if another run takes the lock.
    pub async fn lost(&self) -> Failure {
        let _ = self
            .held
            .confirmed
            .subscribe()
            .wait_for(Option::is_none)
            .await;
        let secret = self.held.secret.lock().await;
        locked(
            &self.id,
            secret.annotation(HOLDER).unwrap_or("another run"),
            Exit::Failed,
        )
    }

    pub async fn save(&self, cluster: &Cluster, record: &Record) -> Result<()> {
        self.write(cluster, Some(record), After::Keep).await
    }

    /// Lets go, storing the record in the same write. Fails if another run has taken the lock meanwhile.
    pub async fn release(&self, cluster: &Cluster, record: Option<&Record>) -> Result<()> {
        self.renewer.abort();
        self.write(cluster, record, After::Release).await
    }

    /// Confirms the lock one last time, and returns the record's Secret so that it can be deleted.
    pub async fn last_secret(&self, cluster: &Cluster) -> Result<Value> {
        self.renewer.abort();
        self.write(cluster, None, After::Keep).await?;
        Ok(self.held.secret.lock().await.clone())
    }

    async fn write(&self, cluster: &Cluster, record: Option<&Record>, after: After) -> Result<()> {
        let content = record.map(Record::to_secret).transpose()?;
        if self.held.write(cluster, content.as_ref(), after).await? {
            return Ok(());
        }
        Err(self.lost().await)
    }

    /// For when the record is about to go with its namespace.
    pub fn stop_renewing(&self) {
        self.renewer.abort();
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.renewer.abort();
    }
}

impl Held {
    /// Writes the Secret if the lock is still ours, and says whether it was.
    async fn write(
        &self,
        cluster: &Cluster,
        content: Option<&Value>,
        after: After,
    ) -> ApiResult<bool> {
        let mut secret = self.secret.lock().await;
        while secret.annotation(TOKEN) == Some(&self.token) {
            let mut next = secret.clone();
            if let Some(content) = content {
                for part in ["data", "metadata.ownerReferences"] {
                    next.set(part, content.at(part).clone());
                }
                for (key, value) in content.entries("metadata.annotations") {
                    next.map_mut("metadata.annotations")
                        .insert(key.clone(), value.clone());
                }
            }
            stamp(&mut next, &self.token, after, cluster);

            let began = Instant::now();
            match store(cluster, &next).await {
                Err(error) if error.is_conflict() || error.is_not_found() => {
                    let live = cluster
                        .get(&Resource::SECRETS, next.namespace(), next.name())
                        .await?;
                    *secret = live.unwrap_or_default();
                }
                stored => {
                    *secret = stored?;
                    self.confirmed.send_replace(Some(began));
                    return Ok(true);
                }
            }
        }

        self.confirmed.send_replace(None);
        Ok(after == After::Release && secret.annotation(RELEASED_BY) == Some(&self.token))
    }
}

/// The record's Secret, once no other run holds its lock.
async fn wait_until_free(cluster: &Cluster, id: &InstallId, token: &str) -> Result<Option<Value>> {
    let mut waited = false;
    loop {
        let live = cluster
            .get(
                &Resource::SECRETS,
                Some(&id.namespace),
                &secret_name(&id.name),
            )
            .await?;
        // A record that cannot be read must not be written over.
        live.as_ref().map(Record::from_secret).transpose()?;

        let others = live
            .as_ref()
            .filter(|live| live.annotation(TOKEN) != Some(token));
        let Some(holder) = others.and_then(|live| holder(live, cluster.now())) else {
            if waited {
                cluster.events().step(STEP, StepState::Done, "taken");
            }
            return Ok(live);
        };

        waited = true;
        cluster.events().step(
            STEP,
            StepState::Running,
            format!("{id} is locked by {holder}"),
        );
        if !cluster.deadline().pause(Duration::from_millis(500)).await {
            return Err(locked(id, holder, Exit::Deadline));
        }
    }
}

async fn renew(cluster: Cluster, held: Arc<Held>) {
    let mut pause = RENEW_EVERY;
    loop {
        sleep(pause).await;
        // Each try is short, so that the expiry which it writes is fresh.
        let briefly = cluster.until(Deadline::grace(LIFETIME / 2));
        pause = match held.write(&briefly, None, After::Keep).await {
            Ok(true) => RENEW_EVERY,
            Ok(false) => return,
            Err(_) => Duration::from_millis(200),
        };
    }
}

fn stamp(secret: &mut Value, token: &str, after: After, cluster: &Cluster) {
    secret.remove("metadata.managedFields");
    let annotations = secret.map_mut("metadata.annotations");
    annotations.retain(|key, _| ![HOLDER, EXPIRES, TOKEN].contains(&key.as_str()));
    if after == After::Release {
        annotations.insert(RELEASED_BY.into(), token.into());
        return;
    }

    let expires = cluster.now().checked_add(LIFETIME).unwrap_or_default();
    annotations.insert(HOLDER.into(), this_run().into());
    annotations.insert(EXPIRES.into(), format!("{expires:.0}").into());
    annotations.insert(TOKEN.into(), token.into());
}

/// The resource version makes the write fail if anyone else has written since.
async fn store(cluster: &Cluster, secret: &Value) -> ApiResult<Value> {
    if secret.uid().is_empty() {
        return cluster.create(&Resource::SECRETS, secret).await;
    }
    cluster
        .send(&Request::put(
            Resource::SECRETS.object_path(secret.namespace(), secret.name()),
            secret,
        ))
        .await
}

fn locked(id: &InstallId, holder: &str, exit: Exit) -> Failure {
    let finding = Finding::may_heal(
        FindingId::InstallLocked,
        format!("Another run is changing {id}: {holder}."),
    );
    Failure::from_finding(
        exit,
        finding.fix(
            "Let it finish, then run again. If it has died, its lock expires within 30 seconds.",
        ),
    )
}
