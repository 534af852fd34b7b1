//! What a record keeps of a chart's hooks, to notice a change to them alone.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{ChartState, Record, marks};
use crate::manifest::Json;
use crate::stack::{ChartHooks, HookEvent, chart_of};

/// One digest for each chart and event, under a key such as `database/pre-upgrade`.
pub(crate) fn hook_digests(charts: &[ChartHooks]) -> BTreeMap<String, String> {
    let mut digests = BTreeMap::new();
    for chart in charts {
        for event in HookEvent::ALL {
            let hooks = chart.of_event(event);
            let is_past = matches!(event, HookEvent::PreInstall | HookEvent::PostInstall);
            if hooks.is_empty() || is_past {
                continue;
            }
            let mut objects: Vec<Value> = hooks.iter().map(|hook| hook.object.clone()).collect();
            if event == HookEvent::Test {
                // Tests often have a random name, which is no change.
                for test in &mut objects {
                    test.remove("metadata.name");
                }
                objects.sort_by_cached_key(marks::digest);
            }
            if matches!(event, HookEvent::PreUpgrade | HookEvent::PostUpgrade) {
                objects.extend(chart.input.clone().map(Value::from));
            }
            digests.insert(
                event.of_chart(&chart.component),
                marks::digest(&objects.into()),
            );
        }
    }
    digests
}

impl Record {
    /// Where the record does not say, a chart has got as far as the whole install.
    pub fn chart_state(&self, component: &str) -> ChartState {
        match self.charts.get(component) {
            Some(state) => *state,
            None if !self.ever_succeeded || !self.has_component(component) => {
                ChartState::NotInstalled
            }
            None if self.state.succeeded() => ChartState::Deployed,
            None => ChartState::UpgradeUnfinished,
        }
    }

    /// Whether this component is a chart with hooks for one of these events.
    pub fn has_hooks(&self, component: &str, events: &[HookEvent]) -> bool {
        events
            .iter()
            .any(|event| self.hook_digests.contains_key(&event.of_chart(component)))
    }

    /// Whether any object of this component, hooks aside, is still part of the install.
    pub fn has_component(&self, component: &str) -> bool {
        self.objects
            .iter()
            .any(|entry| chart_of(&entry.component) == component && !entry.hook && !entry.orphaned)
    }
}
