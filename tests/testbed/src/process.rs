//! Child processes, folders and ports that cannot outlive this process.
//!
//! Destructors do not run for statics or after SIGKILL, so the clean-up belongs to two small shells that block on a
//! pipe from us. The kernel closes the pipe however we end.

use std::fs::File;
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

struct Keeper {
    group: i32,
    root: PathBuf,
    _shells: [Child; 2],
}

static KEEPER: LazyLock<Keeper> = LazyLock::new(|| {
    let root = tempfile::Builder::new()
        .prefix("hubwright-testbed-")
        .tempdir()
        .expect("a temporary folder")
        .keep();
    let shell = |script: &str, group: u32| {
        Command::new("/bin/sh")
            .args(["-c", script, "testbed-keeper", &group.to_string()])
            .arg(&root)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("/bin/sh starts")
    };
    let leader = shell("read _; kill -9 0", 0);
    let sweeper = shell(
        r#"read _; kill -9 "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }"#,
        leader.id(),
    );
    Keeper {
        group: leader.id().cast_signed(),
        root,
        _shells: [leader, sweeper],
    }
});

/// Makes the command's process, and those it starts, end when this process does.
pub fn tie_to_this_process(command: &mut Command) -> &mut Command {
    command.process_group(KEEPER.group)
}

/// Signals a child that has not been waited for yet.
pub fn send_signal(child: &Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).expect("a child can be signalled");
}

pub(crate) fn scratch() -> TempDir {
    tempfile::Builder::new()
        .prefix("")
        .tempdir_in(&KEEPER.root)
        .expect("a temporary folder")
}

/// A server, killed when dropped.
pub(crate) struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub(crate) fn start(program: &Path, arguments: &[String], folder: &Path) -> Self {
        let log = folder
            .join(program.file_name().expect("a program has a name"))
            .with_extension("log");
        let output = File::options()
            .create(true)
            .append(true)
            .open(&log)
            .expect("a log file");
        let child = tie_to_this_process(&mut Command::new(program))
            .args(arguments)
            .current_dir(folder)
            .env_clear()
            // Collecting less often halves the processor time of a start.
            .env("GOGC", "300")
            .stdin(Stdio::null())
            .stdout(output.try_clone().expect("a log file"))
            .stderr(output)
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", program.display()));
        Self { child, log }
    }

    pub(crate) fn assert_running(&mut self) {
        if let Ok(Some(status)) = self.child.try_wait() {
            let log = std::fs::read_to_string(&self.log).unwrap_or_default();
            let lines: Vec<_> = log.lines().collect();
            panic!(
                "{} ended with {status}:\n{}",
                self.log.display(),
                lines[lines.len().saturating_sub(20)..].join("\n")
            );
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A TCP port that stays ours while its server is down.
///
/// It lies below the range that the kernel hands out, and holding its UDP twin keeps other testbeds off it.
pub(crate) struct Port {
    pub(crate) number: u16,
    _claim: UdpSocket,
}

impl Port {
    pub(crate) fn claim() -> Self {
        let free = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self {
                number,
                _claim: claim,
            })
        };
        (0..1000)
            .find_map(|_| free(fastrand::u16(20_000..32_000)))
            .expect("a free port on loopback")
    }
}
