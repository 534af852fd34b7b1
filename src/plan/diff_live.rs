//! Compares the plan with the cluster and the record, to learn what each item needs.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::autoscalers::Autoscalers;
use super::compare::compare;
use super::dry_run::DryRun;
use super::read_live::{SIDE_BY_SIDE, read_live};
use super::{Action, Install, Item, Plan, Stage, Step};
use crate::cluster::{Cluster, Resource};
use crate::failure::Result;
use crate::manifest::ObjectKey;
use crate::release::{Entry, store};

impl Plan {
    /// May be called again, when the cluster has changed since.
    pub async fn diff_live(&mut self, cluster: &Cluster) -> Result<()> {
        for (index, install) in self.installs.iter_mut().enumerate() {
            install.read_state(cluster).await?;
            if install.previous.is_none() {
                for item in items_of(&mut self.steps, index) {
                    item.keep_apart_from_other_releases();
                }
            }
            compare_all(cluster, install, items_of(&mut self.steps, index)).await?;
        }

        let autoscalers = Autoscalers::read(cluster, self).await?;
        self.dry_run_updates(cluster, &autoscalers).await?;
        self.find_stale_workloads();
        if self.options.restart {
            self.plan_restarts(cluster, &autoscalers).await?;
        }
        self.forgive_outdated_schemas();

        self.refusals.clear();
        self.check_same_stacks(cluster).await?;
        self.check_adoptions();
        self.plan_pruning(cluster).await?;
        self.decide_hooks();
        self.plan_replacements(cluster).await
    }

    async fn dry_run_updates(
        &mut self,
        cluster: &Cluster,
        autoscalers: &Autoscalers,
    ) -> Result<()> {
        for (index, install) in self.installs.iter().enumerate() {
            let dry_run = DryRun {
                cluster,
                install: &install.id,
                options: self.options,
                autoscalers,
                restart_at: None,
            };
            let in_doubt =
                items_of(&mut self.steps, index).filter(|item| item.action == Action::Update);
            settle_all(dry_run, install, in_doubt).await?;
        }
        Ok(())
    }

    /// Turns each stale workload into an update that replaces its pods.
    async fn plan_restarts(&mut self, cluster: &Cluster, autoscalers: &Autoscalers) -> Result<()> {
        let restarted = self.order_restarts();
        let now = cluster.now().strftime("%Y-%m-%dT%H:%M:%S%.3fZ").to_string();
        for (index, install) in self.installs.iter().enumerate() {
            let mut items: Vec<&mut Item> = items_of(&mut self.steps, index)
                .filter(|item| restarted.contains(&item.key))
                .collect();
            let wanted = items.iter_mut().filter_map(|item| request_for(item));
            read_live(cluster, wanted, |item, live| {
                if let Ok(Some(live)) = live {
                    item.live = Some(live);
                    item.action = Action::Update;
                }
            })
            .await?;

            let dry_run = DryRun {
                cluster,
                install: &install.id,
                options: self.options,
                autoscalers,
                restart_at: Some(&now),
            };
            settle_all(dry_run, install, items.into_iter()).await?;
        }
        Ok(())
    }

    /// A custom resource cannot be judged by a CRD that this plan replaces.
    fn forgive_outdated_schemas(&mut self) {
        let changing: HashSet<String> = self
            .items()
            .filter(|item| item.key.is_crd() && item.action != Action::Unchanged)
            .map(|item| item.key.name.clone())
            .collect();
        for item in self
            .items_mut()
            .filter(|item| item.stage == Stage::CustomResources)
        {
            let crd = item.resource.as_ref().map(Resource::full_name);
            if crd.is_some_and(|crd| changing.contains(&crd)) {
                item.refusal.take_if(|refusal| !refusal.is_forbidden());
            }
        }
    }
}

impl Install {
    async fn read_state(&mut self, cluster: &Cluster) -> Result<()> {
        let namespaces = Resource::NAMESPACES;
        let record = async {
            match self.chart {
                Some(_) => store::read_chart(cluster, &self.id).await,
                None => store::read(cluster, &self.id).await,
            }
        };
        let (previous, namespace) =
            tokio::join!(record, cluster.get(&namespaces, None, &self.id.namespace));
        self.previous = previous?;
        self.namespace_is_new = match namespace {
            Err(error) if error.is_forbidden() => false,
            namespace => namespace?.is_none(),
        };
        Ok(())
    }

    fn recorded(&self) -> HashMap<&ObjectKey, &Entry> {
        let entries = self.previous.iter().flat_map(|record| &record.objects);
        entries.map(|entry| (&entry.key, entry)).collect()
    }
}

fn items_of(steps: &mut [Step], install: usize) -> impl Iterator<Item = &mut Item> {
    let own = steps.iter_mut().filter(move |step| step.install == install);
    own.flat_map(|step| &mut step.items)
}

/// What `read_live` takes. `None` for a kind that nothing serves.
fn request_for(item: &mut Item) -> Option<(Resource, ObjectKey, &mut Item)> {
    Some((item.resource.clone()?, item.key.clone(), item))
}

async fn compare_all(
    cluster: &Cluster,
    install: &Install,
    items: impl Iterator<Item = &mut Item>,
) -> Result<()> {
    let recorded = install.recorded();
    read_live(cluster, items.filter_map(request_for), |item, live| {
        let entry = recorded.get(&item.key).copied();
        compare(item, live, entry);
    })
    .await?;
    Ok(())
}

async fn settle_all(
    dry_run: DryRun<'_>,
    install: &Install,
    items: impl Iterator<Item = &mut Item>,
) -> Result<()> {
    let recorded = install.recorded();
    let dry_runs = stream::iter(items).map(|item| {
        let entry = recorded.get(&item.key).copied();
        dry_run.settle(item, entry)
    });
    dry_runs
        .buffer_unordered(SIDE_BY_SIDE)
        .try_collect::<()>()
        .await?;
    Ok(())
}
