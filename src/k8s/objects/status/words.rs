//! The words that operators use in phases, condition types and reasons.

const FAILURE: &[&str] = &[
    "aborted",
    "backoff",
    "broken",
    "conflicted",
    "crash",
    "crashed",
    "degraded",
    "denied",
    "err",
    "error",
    "errored",
    "errors",
    "exceeded",
    "fail",
    "failed",
    "failing",
    "failure",
    "fatal",
    "invalid",
    "lost",
    "misconfigured",
    "red",
    "rejected",
    "stalled",
    "unable",
    "unavailable",
    "unhealthy",
    "unreachable",
    "unready",
    "unschedulable",
];

const BUSY: &[&str] = &[
    "applying",
    "bootstrapping",
    "building",
    "configuring",
    "creating",
    "deleting",
    "deploying",
    "expanding",
    "initialising",
    "initializing",
    "inprogress",
    "installing",
    "migrating",
    "pending",
    "preparing",
    "processing",
    "progress",
    "progressing",
    "provisioning",
    "queued",
    "reconciling",
    "restarting",
    "restoring",
    "scaling",
    "starting",
    "stopping",
    "syncing",
    "terminating",
    "updating",
    "upgrading",
    "waiting",
];

const SUCCESS: &[&str] = &[
    "accepted",
    "admitted",
    "applied",
    "available",
    "bound",
    "complete",
    "completed",
    "configured",
    "deployed",
    "done",
    "established",
    "finished",
    "healthy",
    "initialized",
    "installed",
    "programmed",
    "provisioned",
    "ready",
    "reconciled",
    "resolved",
    "succeeded",
    "success",
    "successful",
    "successfully",
    "synced",
    "valid",
];

/// Reasons why a condition is false and will stay so, with nothing wrong.
const SWITCHED_OFF: &[&str] = &[
    "disabled",
    "notapplicable",
    "notconfigured",
    "notenabled",
    "notneeded",
    "notrequested",
    "notrequired",
    "skipped",
    "unmanaged",
];

/// A name or a phrase in lower-case words, whether it was written `NotReady`, `NOT_READY` or `not ready`.
pub(super) struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        let letters: Vec<char> = text.chars().take(200).collect();
        let mut spaced = String::new();
        let mut previous = ' ';
        for (index, &letter) in letters.iter().enumerate() {
            // `DNSReady` breaks before the `R`.
            let next_is_lower = letters.get(index + 1).is_some_and(char::is_ascii_lowercase);
            if letter.is_ascii_uppercase() && (previous.is_ascii_lowercase() || next_is_lower) {
                spaced.push(' ');
            }
            spaced.push(letter.to_ascii_lowercase());
            previous = letter;
        }

        let words = spaced.split(|letter: char| !letter.is_ascii_alphabetic());
        Self(
            words
                .filter(|word| !word.is_empty())
                .map(Into::into)
                .collect(),
        )
    }

    pub fn has(&self, list: &[&str]) -> bool {
        self.0.iter().any(|word| list.contains(&word.as_str()))
    }

    pub fn ends_with(&self, list: &[&str]) -> bool {
        self.0
            .last()
            .is_some_and(|word| list.contains(&word.as_str()))
    }

    fn is_negated(&self) -> bool {
        self.has(&["no", "not", "non", "without"])
    }

    /// `Failed` and `ConfigError`, but neither `NoErrors` nor `FailureDomainsReady`.
    pub fn say_failure(&self) -> bool {
        let first_failure = self
            .0
            .iter()
            .position(|word| FAILURE.contains(&word.as_str()));
        let Some(before) = first_failure.and_then(|end| self.0.get(..end)) else {
            return false;
        };
        !Self(before.to_vec()).is_negated() && !self.say_success()
    }

    /// `Pending` and `ApplyingChanges`, but not `ProvisioningSucceeded`.
    pub fn say_busy(&self) -> bool {
        self.has(BUSY) && !self.is_negated() && !self.say_success()
    }

    /// `NotReady`.
    pub fn deny_success(&self) -> bool {
        self.has(&["not"]) && self.ends_with(SUCCESS) && !self.say_switched_off()
    }

    /// `Ready` and `ResourcesUpToDate`, but neither `NotReady` nor `WaitingForReady`.
    pub fn say_success(&self) -> bool {
        let is_good = self.ends_with(SUCCESS) || self.0.concat().ends_with("uptodate");
        is_good && !self.is_negated() && !self.has(&["for", "be", "waiting"])
    }

    pub fn say_switched_off(&self) -> bool {
        let joined = self.0.concat();
        SWITCHED_OFF.iter().any(|phrase| joined.contains(phrase))
    }
}
