//! Helm's hooks, as their annotations describe them.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::Json;

/// The moment in a chart's life at which a hook runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HookEvent {
    PreInstall,
    PostInstall,
    PreUpgrade,
    PostUpgrade,
    PreRollback,
    PostRollback,
    PreDelete,
    PostDelete,
    Test,
}

impl HookEvent {
    pub const ALL: [Self; 9] = [
        Self::PreInstall,
        Self::PostInstall,
        Self::PreUpgrade,
        Self::PostUpgrade,
        Self::PreRollback,
        Self::PostRollback,
        Self::PreDelete,
        Self::PostDelete,
        Self::Test,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::PreInstall => "pre-install",
            Self::PostInstall => "post-install",
            Self::PreUpgrade => "pre-upgrade",
            Self::PostUpgrade => "post-upgrade",
            Self::PreRollback => "pre-rollback",
            Self::PostRollback => "post-rollback",
            Self::PreDelete => "pre-delete",
            Self::PostDelete => "post-delete",
            Self::Test => "test",
        }
    }

    fn parse(word: &str) -> Option<Self> {
        match word {
            // Helm 2's name, which many charts still use.
            "test-success" => Some(Self::Test),
            _ => Self::ALL.into_iter().find(|event| event.as_str() == word),
        }
    }

    /// Such as `database/pre-upgrade`, for that chart's hooks of this event.
    pub fn of_chart(self, component: &str) -> String {
        format!("{component}/{self}")
    }
}

impl fmt::Display for HookEvent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.as_str())
    }
}

/// A view of a hook's manifest.
#[derive(Clone, Copy)]
pub(crate) struct Hook<'a>(pub &'a Value);

impl Hook<'_> {
    pub fn events(self) -> Vec<HookEvent> {
        let words = self.words("helm.sh/hook");
        words
            .iter()
            .filter_map(|word| HookEvent::parse(word))
            .collect()
    }

    /// As for Helm, anything but a bare integer is 0.
    pub fn weight(self) -> i64 {
        let weight = self.0.annotation("helm.sh/hook-weight");
        weight.and_then(|weight| weight.parse().ok()).unwrap_or(0)
    }

    pub fn delete_policies(self) -> Vec<String> {
        self.words("helm.sh/hook-delete-policy")
    }

    pub fn log_policies(self) -> Vec<String> {
        self.words("helm.sh/hook-output-log-policy")
    }

    pub fn is_deleted_on_success(self) -> bool {
        self.delete_policies().contains(&"hook-succeeded".into())
    }

    pub fn is_deleted_on_failure(self) -> bool {
        self.delete_policies().contains(&"hook-failed".into())
    }

    /// Whether the next hook waits for it to finish. Any other kind only has to exist.
    pub fn runs_to_completion(self) -> bool {
        matches!(self.0.kind(), "Job" | "Pod")
    }

    fn words(self, annotation: &str) -> Vec<String> {
        let list = self.0.annotation(annotation).unwrap_or_default();
        list.split(',')
            .map(|word| word.trim().to_lowercase())
            .filter(|word| !word.is_empty())
            .collect()
    }
}

/// One chart's hooks, for every event. A revision keeps them for its rollback, tests and uninstall.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ChartHooks {
    /// The component that the chart is.
    pub component: String,
    /// For hooks that name none; the install's namespace otherwise.
    pub namespace: Option<String>,
    /// For a bundle's chart, a digest of its version and values. A change to those is an upgrade even if no object changes.
    pub input: Option<String>,
    /// In Helm's order of kinds, which decides between hooks of one weight and name.
    pub hooks: Vec<ChartHook>,
}

/// A hook as it was rendered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ChartHook {
    /// Such as `shop/templates/migrate.yaml`.
    pub template: String,
    pub object: Value,
}

impl ChartHooks {
    /// In the order in which they run.
    pub fn of_event(&self, event: HookEvent) -> Vec<&ChartHook> {
        let mut hooks: Vec<&ChartHook> = self.hooks.iter().collect();
        hooks.retain(|hook| Hook(&hook.object).events().contains(&event));
        hooks.sort_by_key(|hook| (Hook(&hook.object).weight(), hook.object.name()));
        hooks
    }
}

/// The component that this one is, or is a part of. A chart's hooks and `crds/` are named `CHART/...`.
pub(crate) fn chart_of(component: &str) -> &str {
    component.split('/').next().unwrap_or(component)
}
