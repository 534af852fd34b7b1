//! A web server on loopback, for downloads, chart repositories and image registries.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use http::Response;
use hyper::body::Incoming;
use tempfile::TempDir;

use crate::pki::Authority;
use crate::process::scratch;
use crate::serve::{Body, Task, converse, listen, read_body, whole};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With the query, if any. A request made to a proxy holds the whole URL.
    pub path: String,
    /// Names are in lower case.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

type Handler = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

#[derive(Default)]
struct Site {
    files: HashMap<String, Reply>,
    fallback: Option<Handler>,
    requests: Vec<Request>,
}

pub struct FileServer {
    origin: String,
    site: Arc<Mutex<Site>>,
    folder: TempDir,
    _task: Task,
}

impl FileServer {
    pub fn http() -> Self {
        Self::start("http")
    }

    /// Its certificate comes from a private CA: see [`Self::ca_file`].
    pub fn https() -> Self {
        Self::start("https")
    }

    fn start(scheme: &str) -> Self {
        let (authority, folder) = (Authority::new("files"), scratch());
        std::fs::write(
            folder.path().join("ca.crt"),
            authority.identity().certificate,
        )
        .expect("a writable folder");
        let tls = (scheme == "https").then(|| {
            authority
                .server(&["127.0.0.1", "localhost"])
                .server_config()
        });
        let site = Arc::<Mutex<Site>>::default();
        let served = site.clone();
        let (port, task) = listen(move |stream| {
            let site = served.clone();
            converse(stream, tls.clone(), move |request| {
                answer(site.clone(), request)
            })
        });
        Self {
            origin: format!("{scheme}://127.0.0.1:{port}"),
            site,
            folder,
            _task: task,
        }
    }

    /// Serves `content` at `path`, and returns its URL.
    pub fn put(&self, path: &str, content: impl Into<Vec<u8>>) -> String {
        self.reply(path, Reply::new(200, content))
    }

    /// Gives this answer at `path`, and returns its URL.
    pub fn reply(&self, path: &str, reply: Reply) -> String {
        self.site
            .lock()
            .unwrap()
            .files
            .insert(path.trim_start_matches('/').into(), reply);
        self.url(path)
    }

    /// Answers every other path, in place of 404. The handler may block.
    pub fn handle(&self, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        self.site.lock().unwrap().fallback = Some(Arc::new(handler));
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{}", self.origin, path.trim_start_matches('/'))
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> &str {
        self.origin.rsplit('/').next().unwrap_or_default()
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    pub fn requests(&self) -> Vec<Request> {
        self.site.lock().unwrap().requests.clone()
    }
}

async fn answer(
    site: Arc<Mutex<Site>>,
    request: http::Request<Incoming>,
) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let headers = head
        .headers
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_str().unwrap_or("").into()));
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.to_string(),
        headers: headers.collect(),
        body: read_body(body).await?.into(),
    };
    let (file, fallback) = {
        let mut site = site.lock().unwrap();
        site.requests.push(request.clone());
        (
            site.files
                .get(head.uri.path().trim_start_matches('/'))
                .cloned(),
            site.fallback.clone(),
        )
    };
    let reply = match (file, fallback) {
        (Some(reply), _) => reply,
        (None, Some(handler)) => tokio::task::spawn_blocking(move || handler(&request)).await?,
        (None, None) => Reply::new(404, "not found"),
    };
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    response.body(whole(reply.body)).map_err(io::Error::other)
}
