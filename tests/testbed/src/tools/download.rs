//! The Kubernetes and etcd projects' own releases, checked against their published checksums.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use sha2::{Digest, Sha256};

use super::{REQUIRED, version};
use crate::pki::install_provider;
use crate::serve::RUNTIME;

const KUBERNETES_PATCH: u8 = 3;
const ETCD: &str = "v3.6.4";
const ARCH: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};

pub(super) struct Mirrors {
    kubernetes: String,
    etcd: String,
    use_proxy: bool,
}

impl Mirrors {
    pub(super) fn official() -> Self {
        Self {
            kubernetes: format!(
                "https://dl.k8s.io/release/v{}.{KUBERNETES_PATCH}/bin/linux/{ARCH}",
                version()
            ),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/{ETCD}"),
            use_proxy: true,
        }
    }

    fn fetch(&self, url: &str) -> anyhow::Result<Vec<u8>> {
        install_provider();
        let client = reqwest::Client::builder().read_timeout(Duration::from_secs(60));
        let client = if self.use_proxy {
            client
        } else {
            client.no_proxy()
        };
        let body = async {
            client
                .build()?
                .get(url)
                .send()
                .await?
                .error_for_status()?
                .bytes()
                .await
        };
        Ok(RUNTIME
            .block_on(body)
            .with_context(|| format!("cannot download {url}"))?
            .into())
    }

    fn fetch_checked(&self, url: &str, checksum_line: &str) -> anyhow::Result<Vec<u8>> {
        let content = self.fetch(url)?;
        let actual = format!("{:x}", Sha256::digest(&content));
        ensure!(
            checksum_line.split_whitespace().next() == Some(&actual),
            "{url} does not match its checksum"
        );
        Ok(content)
    }
}

pub(super) fn install(mirrors: &Mirrors, bin: &Path) -> anyhow::Result<()> {
    ensure!(
        cfg!(target_os = "linux"),
        "Kubernetes publishes its servers only for Linux"
    );
    fs::create_dir_all(bin)?;
    for program in REQUIRED.iter().filter(|&&program| program != "etcd") {
        let url = format!("{}/{program}", mirrors.kubernetes);
        let checksum = String::from_utf8(mirrors.fetch(&format!("{url}.sha256"))?)?;
        save(
            &bin.join(program),
            mirrors.fetch_checked(&url, &checksum)?.as_slice(),
        )?;
    }
    let name = etcd_archive();
    let checksums = String::from_utf8(mirrors.fetch(&format!("{}/SHA256SUMS", mirrors.etcd))?)?;
    let checksum = checksums
        .lines()
        .find(|line| line.ends_with(&name))
        .context("etcd lists no checksum")?;
    let archive = mirrors.fetch_checked(&format!("{}/{name}", mirrors.etcd), checksum)?;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive.as_slice())).entries()? {
        let entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with("etcd") {
            return Ok(save(&bin.join("etcd"), entry)?);
        }
    }
    bail!("{name} holds no etcd")
}

fn etcd_archive() -> String {
    format!("etcd-{ETCD}-linux-{ARCH}.tar.gz")
}

fn save(path: &Path, mut content: impl Read) -> io::Result<()> {
    let mut file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o755)
        .open(path)?;
    io::copy(&mut content, &mut file).map(drop)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::FileServer;
    use crate::process::scratch;

    fn releases() -> (FileServer, Mirrors) {
        let server = FileServer::http();
        for program in REQUIRED {
            server.put(&format!("k8s/{program}"), program);
            server.put(
                &format!("k8s/{program}.sha256"),
                format!("{:x}", Sha256::digest(program)),
            );
        }
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            Default::default(),
        ));
        for name in ["etcdctl", "etcd"] {
            let mut header = tar::Header::new_gnu();
            header.set_size(name.len() as u64);
            archive
                .append_data(&mut header, format!("release/{name}"), name.as_bytes())
                .unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        server.put(
            "etcd/SHA256SUMS",
            format!(
                "00  other.zip\n{:x}  {}\n",
                Sha256::digest(&archive),
                etcd_archive()
            ),
        );
        server.put(&format!("etcd/{}", etcd_archive()), archive);
        let mirrors = Mirrors {
            kubernetes: server.url("k8s"),
            etcd: server.url("etcd"),
            use_proxy: false,
        };
        (server, mirrors)
    }

    #[test]
    fn installs_every_program_ready_to_run() {
        let ((_server, mirrors), bin) = (releases(), scratch());
        install(&mirrors, bin.path()).unwrap();
        for program in REQUIRED {
            let path = bin.path().join(program);
            assert_eq!(fs::read_to_string(&path).unwrap(), program);
            assert_ne!(fs::metadata(&path).unwrap().permissions().mode() & 0o100, 0);
        }
    }

    #[test]
    fn keeps_nothing_that_fails_its_checksum() {
        for (program, path) in [
            ("kubectl", "k8s/kubectl".into()),
            ("etcd", format!("etcd/{}", etcd_archive())),
        ] {
            let ((server, mirrors), bin) = (releases(), scratch());
            server.put(&path, "damaged");
            let error = install(&mirrors, bin.path()).unwrap_err();
            assert!(
                error.to_string().ends_with("does not match its checksum"),
                "{error}"
            );
            assert!(!bin.path().join(program).exists());
        }
    }
}
