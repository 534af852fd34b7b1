//! The far end of every connection from the API server into its cluster.
//!
//! The API server tunnels these through a socket of ours, so none leaves the machine. A kubelet serves logs. A ready
//! pod serves as a webhook that admits everything, or as an aggregated API with no resources.

use std::io;
use std::path::Path;
use std::sync::Arc;

use http::{Request, Response, Uri};
use hyper::body::{Bytes, Incoming};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio_rustls::LazyConfigAcceptor;

use super::behaviour::{Scripts, annotation};
use crate::api::Api;
use crate::pki::Authority;
use crate::serve::{Body, RUNTIME, Task, converse, json_response, parameter, read_body, streamed};
use crate::wait::items;

const FILLER: &str = "level=info msg=\"still working through the queue, nothing to report\"\n";

pub(super) fn serve(
    socket: &Path,
    api: Api,
    authority: Arc<Authority>,
    scripts: Arc<Scripts>,
) -> Task {
    let listener = RUNTIME
        .block_on(async { UnixListener::bind(socket) })
        .expect("a socket in the cluster's folder");
    Task::spawn(async move {
        let mut tunnels = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            tunnels.spawn(tunnel(
                stream,
                api.clone(),
                authority.clone(),
                scripts.clone(),
            ));
            while tunnels.try_join_next().is_some() {}
        }
    })
}

async fn tunnel(
    stream: UnixStream,
    api: Api,
    authority: Arc<Authority>,
    scripts: Arc<Scripts>,
) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while stream.read_line(&mut String::new()).await? > "\r\n".len() {}
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let handshake = LazyConfigAcceptor::new(Default::default(), stream).await?;
    let tls = authority
        .server(&[handshake
            .client_hello()
            .server_name()
            .unwrap_or("localhost")])
        .server_config();
    converse(handshake.into_stream(tls).await?, None, |request| {
        answer(request, &api, &scripts)
    })
    .await;
    Ok(())
}

async fn answer(
    request: Request<Incoming>,
    api: &Api,
    scripts: &Scripts,
) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    if head.method == "POST" {
        return Ok(json_response(
            200,
            &consent(&serde_json::from_slice(&read_body(body).await?)?),
        ));
    }
    Ok(match head.uri.path().split('/').collect::<Vec<_>>()[..] {
        ["", "containerLogs", namespace, pod, _] => {
            let pod = api
                .prepare("GET", &format!("/api/v1/namespaces/{namespace}/pods/{pod}"))
                .send()
                .await;
            let pod = pod
                .map_err(io::Error::other)?
                .json()
                .await
                .map_err(io::Error::other)?;
            Response::new(log(&pod, scripts, &head.uri))
        }
        ["", "apis", group, version] => {
            let group_version = format!("{group}/{version}");
            let list = json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group_version, "resources": []});
            json_response(200, &list)
        }
        _ => json_response(404, &json!({})),
    })
}

/// Answers an AdmissionReview or a ConversionReview.
fn consent(review: &Value) -> Value {
    let request = &review["request"];
    let mut converted = items(&request["objects"]).to_vec();
    converted
        .iter_mut()
        .for_each(|object| object["apiVersion"] = request["desiredAPIVersion"].clone());
    let response = json!({"uid": request["uid"], "allowed": true, "result": {"status": "Success"}, "convertedObjects": converted});
    json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response})
}

/// Filler is made as it is sent, so that a log of any size costs no memory.
fn log(pod: &Value, scripts: &Scripts, uri: &Uri) -> Body {
    const LINES_PER_CHUNK: usize = 1000;
    let number = |value: Option<&str>| value.and_then(|value| value.parse::<usize>().ok());
    let stamp = match parameter(uri, "timestamps") {
        Some("true") => format!("{} ", jiff::Timestamp::now()),
        _ => String::new(),
    };
    let tail = number(parameter(uri, "tailLines")).unwrap_or(usize::MAX);
    let ending: Vec<_> = scripts
        .log(pod)
        .lines()
        .map(|line| format!("{stamp}{line}\n"))
        .collect();
    let filler = number(annotation(pod, "log-bytes")).unwrap_or(0) / FILLER.len();
    let filler = filler.min(tail.saturating_sub(ending.len()));
    let line = format!("{stamp}{FILLER}");
    let last = line.repeat(filler % LINES_PER_CHUNK)
        + &ending[ending.len().saturating_sub(tail)..].concat();
    let chunks = std::iter::repeat_n(
        Bytes::from(line.repeat(LINES_PER_CHUNK)),
        filler / LINES_PER_CHUNK,
    );
    let limit = number(parameter(uri, "limitBytes")).unwrap_or(usize::MAX);
    streamed(futures::stream::iter(chunks.chain([last.into()]).scan(
        limit,
        |left, chunk: Bytes| {
            let size = chunk.len().min(*left);
            *left -= size;
            (size > 0).then(|| Ok(chunk.slice(..size)))
        },
    )))
}
