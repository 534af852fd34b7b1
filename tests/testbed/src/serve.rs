//! What the testbed's own HTTP servers share.

use std::io;
use std::net::Ipv4Addr;
use std::sync::{Arc, LazyLock};

use futures::{Stream, TryStreamExt};
use http::Response;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Bytes, Frame, Incoming};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("a runtime")
});

/// A background task that ends when dropped.
pub(crate) struct Task(JoinHandle<()>);

impl Task {
    pub(crate) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(RUNTIME.spawn(work))
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Hands each connection to a new loopback port to `connected`.
pub(crate) fn listen<F>(connected: impl Fn(TcpStream) -> F + Send + 'static) -> (u16, Task)
where
    F: Future<Output = ()> + Send + 'static,
{
    let listener = RUNTIME
        .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
        .expect("a port on loopback");
    let port = listener.local_addr().expect("a bound port").port();
    let task = Task::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            let _ = stream.set_nodelay(true);
            connections.spawn(connected(stream));
            while connections.try_join_next().is_some() {}
        }
    });
    (port, task)
}

/// Answers the requests of one connection. An error from `answer` drops the connection.
pub(crate) async fn converse<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    tls: Option<Arc<ServerConfig>>,
    answer: impl Fn(http::Request<Incoming>) -> F,
) where
    F: Future<Output = io::Result<Response<Body>>>,
{
    let server = hyper::server::conn::http1::Builder::new();
    let service = hyper::service::service_fn(answer);
    let _ = match tls {
        None => server.serve_connection(TokioIo::new(stream), service).await,
        Some(tls) => match TlsAcceptor::from(tls).accept(stream).await {
            Ok(stream) => server.serve_connection(TokioIo::new(stream), service).await,
            Err(_) => return,
        },
    };
}

pub(crate) async fn read_body(body: Incoming) -> io::Result<Bytes> {
    Ok(body.collect().await.map_err(io::Error::other)?.to_bytes())
}

pub(crate) fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into())
        .map_err(|never| match never {})
        .boxed_unsync()
}

pub(crate) fn streamed(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Body {
    StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()
}

pub(crate) fn json_response(status: u16, body: &Value) -> Response<Body> {
    let response = Response::builder()
        .status(status)
        .header("content-type", "application/json");
    response
        .body(whole(body.to_string()))
        .expect("a valid status")
}

/// The value of a query parameter, not decoded.
pub(crate) fn parameter<'a>(uri: &'a http::Uri, name: &str) -> Option<&'a str> {
    uri.query()?
        .split('&')
        .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}
