//! Carrying one request to the server and its reply back, with the chosen fault.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, DATE, HOST, RETRY_AFTER, TRANSFER_ENCODING};
use http::{Request, Response, Uri};
use hyper::body::{Bytes, Incoming};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Exchange, Fault, State, TOKEN_PREFIX, clock};
use crate::serve::{Body, json_response, parameter, read_body, streamed};

type Chunks = BoxStream<'static, io::Result<Bytes>>;

pub(super) async fn answer(
    state: &State,
    request: Request<Incoming>,
) -> io::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let body = read_body(body).await?;
    let token = head
        .headers
        .get(AUTHORIZATION)
        .and_then(|header| header.to_str().ok())
        .unwrap_or_default();
    let token_number = token
        .split_once(TOKEN_PREFIX)
        .and_then(|(_, number)| number.parse::<u32>().ok());
    let mut exchange = Exchange {
        method: head.method.to_string(),
        path: head.uri.path().into(),
        query: head.uri.query().unwrap_or_default().into(),
        fault: None,
        uses_own_token: token_number.is_some(),
    };
    let (chooser, canned, shift, has_expired) = {
        let settings = state.settings.lock().unwrap();
        let has_expired = token_number.is_some_and(|number| number != settings.token_number);
        (
            settings.chooser.clone(),
            settings.answers.get(&exchange.path).cloned(),
            settings.clock_shift,
            has_expired,
        )
    };
    {
        // One lock for both, so that the log has the requests in the order in which their fates were chosen.
        let mut log = state.log.lock().unwrap();
        if !has_expired {
            exchange.fault = chooser.and_then(|choose| choose(&exchange));
        }
        log.push(exchange.clone());
    }
    let date = jiff::fmt::rfc2822::DateTimePrinter::new()
        .timestamp_to_rfc9110_string(&(Timestamp::now() + shift));
    let date = date
        .map_err(io::Error::other)?
        .parse()
        .map_err(io::Error::other)?;
    let dated = |mut response: Response<Body>| {
        response.headers_mut().insert(DATE, date);
        Ok(response)
    };

    match exchange.fault {
        _ if has_expired => return dated(refusal(401)),
        Some(Fault::ExpiredCredential) => {
            state.replace_token();
            return dated(refusal(401));
        }
        Some(Fault::Reset) => return Err(dropped()),
        Some(Fault::Stall) => std::future::pending().await,
        Some(Fault::Slow) => sleep(Duration::from_millis(fastrand::u64(..2000))).await,
        Some(Fault::Status(code)) if code != 504 => return dated(refusal(code)),
        _ => {}
    }
    if let Some(canned) = canned {
        return dated(json_response(200, &canned));
    }

    head.headers.remove(HOST);
    if exchange.is_watch() || !shift.is_zero() {
        head.headers.remove(ACCEPT_ENCODING);
    }
    if exchange.uses_own_token {
        head.headers.remove(AUTHORIZATION);
    }
    let api = if exchange.uses_own_token {
        &state.user
    } else {
        &state.anonymous
    };
    let request = api
        .prepare(&exchange.method, &head.uri.to_string())
        .headers(head.headers);
    let reply = request
        .body(clock::shift(body, -shift))
        .send()
        .await
        .map_err(io::Error::other)?;
    if exchange.is_write() {
        state.answered_writes.fetch_add(1, Ordering::SeqCst);
    }

    let (status, mut headers) = (reply.status(), reply.headers().clone());
    headers.remove(TRANSFER_ENCODING);
    let is_stream = exchange.is_watch() && status.is_success();
    let chunks = if is_stream || !shift.is_zero() {
        lines(reply)
    } else {
        chunks(reply)
    };
    let chunks = chunks
        .map_ok(move |chunk| clock::shift(chunk, shift))
        .boxed();
    let chunks = match exchange.fault {
        Some(Fault::LostReply) => return Err(dropped()),
        Some(Fault::Status(code)) => return dated(refusal(code)),
        Some(Fault::Truncate) => truncated(chunks),
        Some(fault) if is_stream => disturbed(chunks, fault, &head.uri),
        _ => chunks,
    };
    let mut response = Response::new(streamed(chunks));
    (*response.status_mut(), *response.headers_mut()) = (status, headers);
    dated(response)
}

fn chunks(reply: reqwest::Response) -> Chunks {
    let next = async |mut reply: reqwest::Response| {
        Ok(reply
            .chunk()
            .await
            .map_err(io::Error::other)?
            .map(|chunk| (chunk, reply)))
    };
    stream::try_unfold(reply, next).boxed()
}

/// Chunks that end where lines do, so that an event of ours never lands inside one of the server's.
fn lines(reply: reqwest::Response) -> Chunks {
    let next = async |mut chunks: stream::Fuse<Chunks>| {
        let mut text = Vec::new();
        while !text.ends_with(b"\n")
            && let Some(chunk) = chunks.try_next().await?
        {
            text.extend_from_slice(&chunk);
        }
        Ok((!text.is_empty()).then(|| (text.into(), chunks)))
    };
    stream::try_unfold(chunks(reply).fuse(), next).boxed()
}

fn truncated(chunks: Chunks) -> Chunks {
    let half = chunks
        .take(1)
        .map_ok(|chunk| chunk.slice(..chunk.len() / 2));
    // The pause lets the half reach the client before the connection drops.
    let end = stream::once(sleep(Duration::from_millis(10))).map(|()| Err(dropped()));
    half.chain(end).boxed()
}

fn disturbed(events: Chunks, fault: Fault, uri: &Uri) -> Chunks {
    let event = |kind: &str, object: Value| {
        stream::iter([Ok(
            format!("{}\n", json!({"type": kind, "object": object})).into()
        )])
    };
    let beginning = |events: Chunks| {
        events
            .take(fastrand::usize(..3))
            .take_until(sleep(Duration::from_millis(500)))
    };
    match fault {
        Fault::Bookmark => {
            let metadata =
                json!({"resourceVersion": parameter(uri, "resourceVersion").unwrap_or("0")});
            event("BOOKMARK", json!({"metadata": metadata}))
                .chain(events)
                .boxed()
        }
        Fault::ErrorEvent(code) => beginning(events)
            .chain(event("ERROR", status(code)))
            .boxed(),
        Fault::WatchCloses => beginning(events).boxed(),
        Fault::WatchGoesSilent => beginning(events).chain(stream::pending()).boxed(),
        _ => events,
    }
}

fn refusal(code: u16) -> Response<Body> {
    let mut response = json_response(code, &status(code));
    if code == 429 {
        response.headers_mut().insert(RETRY_AFTER, 1.into());
    }
    response
}

/// In the API server's words.
fn status(code: u16) -> Value {
    let (reason, message) = match code {
        401 => ("Unauthorized", "Unauthorized"),
        410 => ("Expired", "too old resource version"),
        429 => (
            "TooManyRequests",
            "Too many requests, please try again later.",
        ),
        500 => ("InternalError", "etcdserver: leader changed"),
        503 => (
            "ServiceUnavailable",
            "the server is currently unable to handle the request",
        ),
        504 => (
            "Timeout",
            "Timeout: request did not complete within the allotted timeout",
        ),
        _ => ("", "refused by the proxy"),
    };
    json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message})
}

fn dropped() -> io::Error {
    io::ErrorKind::ConnectionReset.into()
}
