//! The real `docker-registry` on loopback, and a server to put before it.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use super::*;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";

pub fn digest_of(bytes: &[u8]) -> String {
    let sum = ring::digest::digest(&ring::digest::SHA256, bytes);
    let digits = sum.as_ref().iter().map(|byte| format!("{byte:02x}"));
    format!("sha256:{}", digits.collect::<String>())
}

/// The layer that `Registry::add` gives one image on one architecture.
pub fn own_layer(name: &str, architecture: &str) -> Vec<u8> {
    format!("{name} on {architecture}\n").repeat(50).into()
}

/// The layer that all images share. It takes several pieces to move.
pub fn base_layer() -> Vec<u8> {
    (0..700_001_u32).map(|index| (index % 251) as u8).collect()
}

/// Images are put in, and looked for, in its folder. So a test does not rest on the client that it judges.
pub struct Registry {
    pub host: String,
    storage: PathBuf,
    process: Child,
    _home: Shell,
}

impl Registry {
    pub fn start() -> Option<Self> {
        Self::with(|_, _| {})
    }

    /// `adapt` changes its configuration, and may write files beside it.
    pub fn with(adapt: impl Fn(&mut Value, &Shell)) -> Option<Self> {
        let (program, home) = (tools::find_or_skip("docker-registry")?, Shell::offline());
        // Another test may take the port before the registry does.
        Some(eventually("the registry to start", || {
            let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
            let host = free.unwrap().to_string();
            let mut config = json!({
                "version": "0.1",
                "http": {"addr": host, "relativeurls": true},
                "storage": {"filesystem": {"rootdirectory": home.home()}},
            });
            adapt(&mut config, &home);
            let mut command = home.program(&program);
            command.arg("serve");
            command.arg(home.write("registry.yaml", config.to_string()));
            command.stdout(Stdio::null()).stderr(Stdio::null());
            let mut registry = Self {
                host,
                storage: home.home().join("docker/registry/v2"),
                process: command.spawn().unwrap(),
                _home: home.clone(),
            };
            until("it to listen or end", || {
                TcpStream::connect(&registry.host).is_ok() || registry.has_ended()
            });
            (!registry.has_ended()).then_some(registry)
        }))
    }

    fn has_ended(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }

    fn write(&self, path: &str, bytes: &[u8]) {
        let path = self.storage.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    fn blob_path(digest: &str) -> String {
        format!("blobs/sha256/{}/{}/data", &digest[7..9], &digest[7..])
    }

    /// Returns the blob's descriptor.
    fn add_blob(&self, repository: &str, media_type: &str, bytes: &[u8]) -> Value {
        let digest = digest_of(bytes);
        self.write(&Self::blob_path(&digest), bytes);
        let links = match media_type {
            MANIFEST | INDEX => "_manifests/revisions",
            _ => "_layers",
        };
        let link = format!("repositories/{repository}/{links}/sha256/{}", &digest[7..]);
        self.write(&format!("{link}/link"), digest.as_bytes());
        json!({"mediaType": media_type, "digest": digest, "size": bytes.len()})
    }

    fn add_manifest(&self, name: &str, architecture: &str) -> Value {
        let repository = name.split(':').next().unwrap();
        let layer_type = "application/vnd.oci.image.layer.v1.tar";
        let layers = [base_layer(), own_layer(name, architecture)]
            .map(|layer| self.add_blob(repository, layer_type, &layer));
        let rootfs =
            json!({"type": "layers", "diff_ids": [layers[0]["digest"], layers[1]["digest"]]});
        let config = json!({"os": "linux", "architecture": architecture, "rootfs": rootfs});
        let config_type = "application/vnd.oci.image.config.v1+json";
        let config = self.add_blob(repository, config_type, config.to_string().as_bytes());
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        let mut entry = self.add_blob(repository, MANIFEST, format!("{manifest:#}").as_bytes());
        entry["platform"] = json!({"os": "linux", "architecture": architecture});
        entry
    }

    /// Adds `REPOSITORY:TAG`, as an index if it has several architectures. Returns its digest.
    pub fn add(&self, name: &str, architectures: &[&str]) -> String {
        let (repository, tag) = name.split_once(':').unwrap();
        let entries: Vec<Value> = architectures
            .iter()
            .map(|architecture| self.add_manifest(name, architecture))
            .collect();
        let own = match entries.as_slice() {
            [only] => only.clone(),
            _ => {
                let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": entries});
                self.add_blob(repository, INDEX, format!("{index:#}").as_bytes())
            }
        };
        let digest = own["digest"].as_str().unwrap();
        let link = format!("repositories/{repository}/_manifests/tags/{tag}/current/link");
        self.write(&link, digest.as_bytes());
        digest.to_owned()
    }

    /// What `REPOSITORY:TAG` names.
    pub fn digest(&self, name: &str) -> Option<String> {
        let (repository, tag) = name.split_once(':').unwrap();
        let link = format!("repositories/{repository}/_manifests/tags/{tag}/current/link");
        std::fs::read_to_string(self.storage.join(link)).ok()
    }

    pub fn blob(&self, digest: &str) -> Option<Vec<u8>> {
        std::fs::read(self.storage.join(Self::blob_path(digest))).ok()
    }

    pub fn is_empty(&self) -> bool {
        !self.storage.join("blobs").exists()
    }

    /// A server that passes each request on, unless `meddle` answers it.
    pub fn behind(
        &self,
        front: FileServer,
        meddle: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> FileServer {
        let host = self.host.clone();
        front.handle(move |request| meddle(request).unwrap_or_else(|| pass_on(&host, request)));
        front
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// In HTTP/1.0, so that the reply ends with the connection.
fn pass_on(host: &str, request: &Request) -> Reply {
    let mut head = format!("{} {} HTTP/1.0\r\n", request.method, request.path);
    for name in ["accept", "content-type", "range", "host"] {
        if let Some(value) = request.headers.get(name) {
            head += &format!("{name}: {value}\r\n");
        }
    }
    head += &format!("content-length: {}\r\n\r\n", request.body.len());
    let mut stream = TcpStream::connect(host).unwrap();
    stream.write_all(head.as_bytes()).unwrap();
    stream.write_all(&request.body).unwrap();
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();

    let end = bytes.windows(4).position(|it| it == b"\r\n\r\n").unwrap();
    let head = String::from_utf8_lossy(&bytes[..end]).into_owned();
    let mut reply = Reply::new(head[9..12].parse().unwrap(), &bytes[end + 4..]);
    for (name, value) in head.lines().filter_map(|line| line.split_once(": ")) {
        if name != "Content-Length" {
            reply = reply.header(name, value);
        }
    }
    reply
}

/// The digests of the layers that were uploaded through this server.
pub fn uploads(front: &FileServer) -> Vec<String> {
    let requests = front.requests().into_iter();
    let sent = requests.filter(|it| it.method == "PUT" && it.path.contains("/blobs/uploads/"));
    sent.map(|request| digest_of(&request.body)).collect()
}

/// Whether the registry at `host` has this path.
pub fn serves(host: &str, path: &str) -> bool {
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "HEAD {path} HTTP/1.0\r\n\r\n").unwrap();
    let mut reply = String::new();
    stream.read_to_string(&mut reply).unwrap();
    reply[9..].starts_with("200")
}
