//! Rendering a chart with `helm template`.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

use super::api_view::ApiView;
use super::chart::{Chart, RENDERED, Release, is_in_crds_folder};
use super::program::{Helm, command};
use super::workspace;
use crate::cluster::Resource;
use crate::failure::Result;
use crate::manifest::{self, Json, Object, Reader};
use crate::redact;
use crate::source::{Folder, file};

/// What a chart gives.
#[derive(Default)]
pub(crate) struct Rendered {
    /// Hooks and `crds/` included.
    pub objects: Vec<Object>,
    pub notes: Option<String>,
}

/// One chart and release, ready for helm.
struct Job<'a> {
    helm: &'a Helm<'a>,
    release: &'a Release<'a>,
    label: String,
    chart_path: &'a Path,
    scratch: &'a Path,
}

impl Helm<'_> {
    pub async fn render(
        &self,
        chart: &Chart,
        release: &Release<'_>,
        reader: &mut Reader,
    ) -> Result<Rendered> {
        redact::remember_values(release.values);
        let scratch = file::scratch()?;
        let job = Job {
            helm: self,
            release,
            label: chart.folder.label(""),
            chart_path: &workspace::prepare(chart, release, scratch.path())?,
            scratch: scratch.path(),
        };

        // Helm installs `crds/` before it renders, so templates see those APIs as served.
        let mut coming = BTreeSet::new();
        if !release.skip_crds {
            coming = self.not_served(&chart.own_crds()).await?;
        }
        let mut output = job.run(&coming, "rendered").await?;

        // Which subcharts are enabled, and so which of their CRDs come too, only the output tells.
        let of_subcharts = self.not_served(&subchart_crds(&output)?).await?;
        if !of_subcharts.is_subset(&coming) {
            coming.extend(of_subcharts);
            output = job.run(&coming, "rendered-again").await?;
        }
        read_output(&output, reader)
    }

    async fn not_served(&self, crds: &[Object]) -> Result<BTreeSet<Resource>> {
        let crds = crds.iter().filter(|object| object.key().is_crd());
        let mut defined: BTreeSet<_> = crds
            .flat_map(|crd| Resource::defined_by(&crd.value))
            .collect();
        if let Some(cluster) = self.env.cluster() {
            let discovery = cluster.discovery().await?;
            defined.retain(|resource| {
                discovery
                    .exact(&resource.api_version(), &resource.kind)
                    .is_none()
            });
        }
        Ok(defined)
    }
}

impl Job<'_> {
    /// Renders into a new folder of this name, with the `coming` APIs shown as served.
    async fn run(&self, coming: &BTreeSet<Resource>, name: &str) -> Result<Folder> {
        let output = self.scratch.join(name);
        let mut command = self.command(&output);

        if let Some(cluster) = self.helm.env.cluster() {
            let view = ApiView::open(cluster, coming).await?;
            let kubeconfig = self.scratch.join("kubeconfig");
            file::write(&kubeconfig, view.kubeconfig().as_bytes())?;
            command
                .arg("--dry-run=server")
                .env("KUBECONFIG", &kubeconfig)
                .env("KUBECACHEDIR", self.scratch.join("discovery"))
                .env("HELM_BURST_LIMIT", "10000");
            if self.helm.is_version_3(&self.label).await? {
                // Without it, Helm 3 claims every API that Kubernetes ever had.
                command.arg("--validate");
            }
            view.serve_during(self.finish(&mut command)).await?;
        } else {
            for resource in coming {
                let version = resource.api_version();
                command.arg(format!(
                    "--api-versions={version},{version}/{}",
                    resource.kind
                ));
            }
            self.finish(&mut command).await?;
        }

        // A chart that renders nothing leaves no folder.
        Ok(if output.exists() {
            Folder::Disk(output)
        } else {
            Folder::in_memory(name, [].into())
        })
    }

    fn command(&self, output: &Path) -> Command {
        let release = self.release;
        let mut command = command(&["template", "--values=-", "--namespace", release.namespace]);
        // With an output folder, helm does not hold the objects against the cluster, which lacks the chart's own
        // CRDs the first time and shows no sign of Helm the second. It also keeps each template's name.
        command.arg("--output-dir").arg(output);
        command.env("HELM_CACHE_HOME", self.scratch.join("cache"));
        command.args(large_integers(release.values, ""));
        if !release.skip_crds {
            command.arg("--include-crds");
        }
        if release.is_upgrade {
            command.arg("--is-upgrade");
        }
        command
    }

    async fn finish(&self, command: &mut Command) -> Result<()> {
        command.args(["--", self.release.name]).arg(self.chart_path);
        let values = self.release.values.to_string();
        self.helm
            .run(command, values.as_bytes(), &self.label)
            .await?;
        Ok(())
    }
}

fn subchart_crds(output: &Folder) -> Result<Vec<Object>> {
    let mut crds = Vec::new();
    for file in output.list(usize::MAX)? {
        if file.contains("/charts/") && file.contains("/crds/") {
            let objects = manifest::parse(&file, &output.read(&file)?).unwrap_or_default();
            crds.extend(objects.into_iter().filter(is_in_crds_folder));
        }
    }
    Ok(crds)
}

fn read_output(output: &Folder, reader: &mut Reader) -> Result<Rendered> {
    let mut rendered = Rendered::default();
    for file in output.list(usize::MAX)? {
        let bytes = output.read(&file)?;
        if workspace::is_notes(&file) {
            rendered.notes = workspace::read_notes(&bytes);
        } else {
            rendered
                .objects
                .extend(reader.read(&format!("{file}{RENDERED}"), &bytes)?);
        }
    }
    Ok(rendered)
}

/// Helm reads every number of a values file as a float, and would print a million as `1e+06`. `--set` keeps it whole.
fn large_integers(value: &Value, path: &str) -> Vec<String> {
    if let Some(number) = value.as_i64()
        && number.unsigned_abs() >= 1_000_000
    {
        return vec![format!("--set={}={number}", path.trim_start_matches('.'))];
    }
    let in_map = value
        .entries("")
        .flat_map(|(key, item)| large_integers(item, &format!("{path}.{}", escaped(key))));
    let in_list = (0..)
        .zip(value.items(""))
        .flat_map(|(index, item)| large_integers(item, &format!("{path}[{index}]")));
    in_map.chain(in_list).collect()
}

fn escaped(key: &str) -> String {
    let mut escaped = String::new();
    for letter in key.chars() {
        if !letter.is_alphanumeric() {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}
