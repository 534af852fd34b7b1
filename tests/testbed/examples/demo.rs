//! `cargo demo`: sets up a hub and a managed cluster on two throwaway clusters, then shows a broken install.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use hubwright_testbed::{Cluster, Ocm, condition, tie_to_this_process};

const BROKEN: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: web, image: 'registry.example/shop/not-found:1.4'}]
";

struct User {
    binary: PathBuf,
    home: tempfile::TempDir,
    kubeconfigs: std::ffi::OsString,
}

fn main() -> Result<()> {
    let binary = build()?;
    println!("Starting two throwaway clusters on loopback: hub and edge");
    let [hub, edge] = Cluster::start_many(["hub", "edge"]);
    let _programs = [Ocm::simulate(&hub), Ocm::simulate(&edge)];
    let kubeconfigs = env::join_paths([hub.kubeconfig(), edge.kubeconfig()])?;
    let user = User {
        binary,
        home: tempfile::tempdir_in(hub.kubeconfig().with_file_name(""))?,
        kubeconfigs,
    };

    user.run(
        "init --wait --context hub --output-join-command-file join.txt",
        0,
    )?;
    let printed = std::fs::read_to_string(user.home.path().join("join.txt"))?;
    let (_, flags) = printed
        .split_once(" join ")
        .context("init wrote no join command")?;
    let (flags, _) = flags
        .split_once("--cluster-name")
        .context("the join command asks for no name")?;
    let wait = if flags.contains("--wait") {
        ""
    } else {
        "--wait"
    };
    user.run(
        &format!("join {flags} {wait} --cluster-name edge --context edge"),
        0,
    )?;
    user.run("accept --clusters edge --wait --context hub", 0)?;
    let joined = hub.get("ManagedCluster", "", "edge");
    ensure!(
        condition(&joined, "ManagedClusterConditionAvailable") == Some("True"),
        "edge is not available"
    );

    println!("\nNow an install that cannot work:");
    std::fs::write(user.home.path().join("shop.yaml"), BROKEN)?;
    user.run("install shop.yaml -n shop --context edge", 1)?;

    println!(
        "\nReal:      hubwright, etcd, the API servers, controllers and schedulers, RBAC, tokens and certificates."
    );
    println!(
        "Simulated: the nodes (no container ran, and no registry was asked) and OCM's operators and agents."
    );
    drop((_programs, user));
    drop((hub, edge));
    println!("Both clusters are gone.");
    Ok(())
}

/// Builds the product beside this example. Naming the example too keeps the dependencies' features as they were.
fn build() -> Result<PathBuf> {
    let this = env::current_exe()?;
    let profile = this
        .ancestors()
        .nth(2)
        .context("the demo is not in a target folder")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--bin", "hubwright", "--example", "demo"]);
    cargo.args(profile.ends_with("release").then_some("--release"));
    // `cargo run` sets these, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    ensure!(
        cargo
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
            .status()?
            .success(),
        "the build failed"
    );
    Ok(profile.join("hubwright"))
}

impl User {
    fn run(&self, arguments: &str, expected_code: i32) -> Result<()> {
        let arguments: Vec<_> = arguments.split_whitespace().collect();
        let shorten = |word: &&str| {
            if word.len() > 60 {
                "...".into()
            } else {
                (*word).to_owned()
            }
        };
        println!(
            "\n$ hubwright {}",
            arguments.iter().map(shorten).collect::<Vec<_>>().join(" ")
        );
        std::io::stdout().flush()?;
        let status = tie_to_this_process(&mut Command::new(&self.binary))
            .args(&arguments)
            .current_dir(&self.home)
            .env_clear()
            .envs(
                env::vars_os()
                    .filter(|(name, _)| name == "TERM" || name == "LANG" || name == "NO_COLOR"),
            )
            .env("HOME", self.home.path())
            .env("KUBECONFIG", &self.kubeconfigs)
            .env("HUBWRIGHT_SKIP_CHECKS", "images")
            .stdin(Stdio::null())
            .status()?;
        ensure!(
            status.code() == Some(expected_code),
            "expected exit code {expected_code}, but got {status}"
        );
        Ok(())
    }
}
