//! Finding the Kubernetes programs, or installing them once.

mod download;

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, ensure};

use crate::process::tie_to_this_process;
use crate::wait::skip;

const NEWEST: u32 = 34;
/// Names another version to test on, such as `1.22`.
const VERSION_VARIABLE: &str = "TESTBED_KUBERNETES";
const REQUIRED: [&str; 5] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
];

/// Where programs are looked for, in order. The first use installs the required ones if any is missing.
static FOLDERS: LazyLock<Result<Vec<PathBuf>, String>> = LazyLock::new(|| {
    let mut folders = Vec::new();
    for list in ["KUBEBUILDER_ASSETS", "PATH"]
        .into_iter()
        .filter_map(env::var_os)
    {
        folders.extend(env::split_paths(&list));
    }
    let has_all = REQUIRED
        .iter()
        .all(|program| look_in(&folders, program).is_some());
    if !has_all || env::var_os(VERSION_VARIABLE).is_some() {
        let installed = install(&folders).map_err(|error| format!("{error:#}"))?;
        folders.insert(0, installed);
    }
    Ok(folders)
});

/// The 22 of Kubernetes 1.22. Servers that were found on `PATH` count as the newest.
pub fn minor_version() -> u32 {
    let Ok(version) = env::var(VERSION_VARIABLE) else {
        return NEWEST;
    };
    version
        .strip_prefix("1.")
        .and_then(|minor| minor.parse().ok())
        .unwrap_or_else(|| panic!("{VERSION_VARIABLE} is {version:?}; write it as 1.22"))
}

/// Whether the servers are at least this 1.x. If not, it says that the test is skipped, and for what.
pub fn has_or_skip(minor: u32, feature: &str) -> bool {
    let has = minor_version() >= minor;
    if !has {
        skip(&format!("{feature} takes Kubernetes 1.{minor}"));
    }
    has
}

fn version() -> String {
    format!("1.{}", minor_version())
}

fn folders() -> &'static [PathBuf] {
    FOLDERS.as_ref().unwrap_or_else(|error| {
        panic!(
            "cannot install the test servers: {error}\nPut {} on PATH or in KUBEBUILDER_ASSETS.",
            REQUIRED.join(", ")
        )
    })
}

pub fn find(program: &str) -> Option<PathBuf> {
    look_in(folders(), program)
}

/// Like [`find`], but says that the test is skipped when the program is missing.
pub fn find_or_skip(program: &str) -> Option<PathBuf> {
    find(program).or_else(|| {
        skip(&format!(
            "{program} is not on PATH or in KUBEBUILDER_ASSETS"
        ));
        None
    })
}

/// A value for `PATH` under which a child finds the same programs.
pub fn search_path() -> OsString {
    env::join_paths(folders()).expect("folders that came from PATH")
}

pub(crate) fn server(program: &str) -> PathBuf {
    find(program).unwrap_or_else(|| panic!("{program} is missing from {}", cache().display()))
}

fn look_in(folders: &[PathBuf], program: &str) -> Option<PathBuf> {
    let found = folders
        .iter()
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())?;
    std::path::absolute(found).ok()
}

/// The folder for what is downloaded once and kept between runs.
pub fn cache() -> PathBuf {
    let home = || env::home_dir().map_or_else(env::temp_dir, |home| home.join(".cache"));
    env::var_os("XDG_CACHE_HOME")
        .map_or_else(home, PathBuf::from)
        .join("hubwright-testbed")
}

fn install(folders: &[PathBuf]) -> anyhow::Result<PathBuf> {
    let prefix = cache().join(version());
    let (bin, done) = (prefix.join("bin"), prefix.join("complete"));
    fs::create_dir_all(cache()).with_context(|| format!("cannot create {}", cache().display()))?;
    let lock = File::create(cache().join("lock"))?;
    lock.lock()?;
    if done.exists() {
        return Ok(bin);
    }
    let say = |line: String| drop(writeln!(std::io::stderr(), "testbed: {line}"));
    say(format!(
        "installing etcd and Kubernetes {} into {}, once",
        version(),
        prefix.display()
    ));
    let installed = ["micromamba", "mamba", "conda"]
        .iter()
        .filter_map(|name| look_in(folders, name))
        // A download may fail once for no lasting reason.
        .flat_map(|conda| std::iter::repeat_n(conda, 3))
        .any(|conda| {
            let _ = fs::remove_dir_all(&prefix);
            from_conda_forge(&conda, &prefix)
                .inspect_err(|error| say(format!("{error:#}")))
                .is_ok()
        });
    if !installed {
        download::install(&download::Mirrors::official(), &bin)?;
    }
    fs::write(done, "")?;
    Ok(bin)
}

fn from_conda_forge(conda: &Path, prefix: &Path) -> anyhow::Result<()> {
    let output = tie_to_this_process(&mut Command::new(conda))
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix)
        .args([
            format!("kubernetes-server={}", version()),
            format!("kubernetes-client={}", version()),
        ])
        .args(["etcd", "kubernetes-helm", "kustomize"])
        .stdin(Stdio::null())
        .output()?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        conda.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
