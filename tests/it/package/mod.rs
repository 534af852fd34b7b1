//! Packages, against real registries on loopback.

mod catalog;
mod files;
mod installing;
mod logins;
mod pushing;
mod registry;
mod signing;
mod sources;

use crate::support::*;
use registry::{Registry, base_layer, digest_of, own_layer, uploads};

const BOTH: &[&str] = &["amd64", "arm64"];

/// A connected machine. Its registry is a mirror of `example.test`, so that images have the same names in every run.
struct Vendor {
    shell: Shell,
    registry: Registry,
}

impl Vendor {
    /// With `shop.yaml`, whose `web:1` is for two architectures and whose `db:1` is for one.
    fn new() -> Option<Self> {
        let vendor = Self {
            shell: Shell::offline(),
            registry: Registry::start()?,
        };
        vendor.registry.add("example.test/web:1", BOTH);
        vendor.registry.add("example.test/db:1", &["amd64"]);
        vendor.write_shop("example.test/web:1");
        Some(vendor)
    }

    fn write_shop(&self, web: &str) {
        let stack = deployment("web", web, &[]) + &deployment("db", "example.test/db:1", &[]);
        self.shell.write("shop.yaml", stack);
    }

    fn create(&self, arguments: &str) -> Outcome {
        let host = &self.registry.host;
        self.shell.run(format!(
            "package create {arguments} --image-registry {host}"
        ))
    }

    /// With `shop.tar`.
    fn with_package() -> Option<Self> {
        let vendor = Self::new()?;
        vendor.create("shop.yaml --to shop.tar").success();
        Some(vendor)
    }

    fn read(&self, file: &str) -> Vec<u8> {
        std::fs::read(self.shell.home().join(file)).unwrap()
    }

    fn has(&self, file: &str) -> bool {
        self.shell.home().join(file).exists()
    }

    /// Writes a copy of a file in which the first `part` begins with another byte.
    fn spoil(&self, file: &str, part: &[u8], copy: &str) {
        let mut bytes = self.read(file);
        let place = bytes.windows(part.len()).position(|it| it == part);
        bytes[place.unwrap()] ^= 1;
        self.shell.write(copy, bytes);
    }

    /// Runs another program here. `None`, with a skip message, if there is none.
    fn tool(&self, line: &str) -> Option<Outcome> {
        tool(&self.shell, line)
    }
}

fn tool(shell: &Shell, line: &str) -> Option<Outcome> {
    let words = shlex::split(line).unwrap();
    let mut command = shell.program(tools::find_or_skip(&words[0])?);
    Some(shell.start(command.args(&words[1..])).wait())
}

fn image_names(document: &Value) -> Vec<&str> {
    let images = document["images"].as_array().unwrap().iter();
    images.map(|it| it["image"].as_str().unwrap()).collect()
}

/// From the finding on, without the progress before it.
#[track_caller]
fn assert_printed(name: &str, outcome: &Outcome) {
    let is_progress = |line: &&str| line.starts_with(['…', '✓']);
    let lines = outcome.stderr.lines().filter(|line| !is_progress(line));
    let text = lines.collect::<Vec<_>>().join("\n") + "\n" + &outcome.stdout;
    let filters = vec![
        (r"127\.0\.0\.1:\d+", "HOST"),
        (r"(?m)^(✗ \w+) .*$", "$1"),
        (r" \(\d+(\.\d)?s\)", ""),
        (r"\b[0-9A-F]{16}\b", "KEY"),
        (r"\b[0-9a-f]{64}\b|sha256:[0-9a-f]{12}\b", "DIGEST"),
        (r"test-\d+", "NAMESPACE"),
        (r"/\S*/\.docker", "HOME/.docker"),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, {
        insta::assert_snapshot!(name, text.trim());
    });
}
