//! Single requests to one repository, under one login. None waits for ever, and none is tried again here.

use std::io;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::HeaderValue;
use http::header::ACCEPT;
use oci_client::client::BlobResponse;
use oci_client::errors::OciDistributionError;
use oci_client::secrets::RegistryAuth;
use url::Url;

use super::Repository;
use super::problem::Problem;
use crate::image::Login;
use crate::package::contents::{MANIFEST_TYPES, MAX_MANIFEST};
use crate::package::digest::Digest;
use crate::package::progress::Counter;

/// How long a registry may be silent.
const PATIENCE: Duration = Duration::from_secs(60);
/// After the last byte of a large layer, a registry may take this long to store it.
const PATIENCE_AFTER_UPLOAD: Duration = Duration::from_secs(600);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Auth {
    None,
    Basic(Login),
    Bearer(String),
}

impl Auth {
    /// Told `Anonymous`, it would ask for a challenge before each request.
    pub fn for_oci_client(&self) -> Option<RegistryAuth> {
        match self.clone() {
            Self::None => None,
            Self::Basic(login) => Some(RegistryAuth::Basic(login.user, login.password)),
            Self::Bearer(token) => Some(RegistryAuth::Bearer(token)),
        }
    }
}

pub(in crate::package) struct Session {
    pub(super) oci: oci_client::Client,
    pub(super) http: reqwest::Client,
    pub(super) base: Url,
    pub(super) repository: Repository,
    pub(super) auth: Auth,
}

impl Session {
    /// Not through oci-client, which reads a reply of any size and drops `Retry-After` and the challenge.
    pub async fn manifest(&self, version: &str) -> Result<Vec<u8>, Problem> {
        let url = format!("{}{}/manifests/{version}", self.base, self.repository.path);
        let request = self.http.get(url).header(ACCEPT, MANIFEST_TYPES.join(", "));
        let request = match &self.auth {
            Auth::None => request,
            Auth::Basic(login) => request.basic_auth(&login.user, Some(&login.password)),
            Auth::Bearer(token) => request.bearer_auth(token),
        };
        let bytes = read_reply(request, MAX_MANIFEST).await?;

        // A tag cannot hold a colon.
        if version.contains(':') {
            let expected = Digest::try_from(version.to_owned()).map_err(Problem::unusable)?;
            if Digest::of(&bytes) != expected {
                return Err(Problem::wrong_bytes());
            }
        }
        Ok(bytes)
    }

    pub async fn put_manifest(
        &self,
        version: &str,
        media_type: &str,
        bytes: &[u8],
    ) -> Result<(), Problem> {
        let media_type = HeaderValue::from_str(media_type).map_err(Problem::unusable)?;
        // A digest goes as a tag too: given one as such, oci-client panics on a reply with no Location.
        let reference = self.repository.reference(version);
        let put = self
            .oci
            .push_manifest_raw(&reference, bytes.to_vec(), media_type);
        in_time(put).await.map(drop)
    }

    pub async fn has_blob(&self, digest: &Digest) -> Result<bool, Problem> {
        let reference = self.repository.reference("");
        in_time(self.oci.blob_exists(&reference, digest.as_str())).await
    }

    pub async fn mount(&self, from: &Repository, digest: &Digest) -> Result<(), Problem> {
        let (to, from) = (self.repository.reference(""), from.reference(""));
        in_time(self.oci.mount_blob(&to, &from, digest.as_str())).await
    }

    /// Exactly these bytes of a blob, unchecked. An error is the stream's last item.
    pub async fn pull(
        &self,
        digest: &Digest,
        range: Range<u64>,
    ) -> Result<BoxStream<'static, Result<Bytes, Problem>>, Problem> {
        if range.is_empty() {
            return Ok(stream::empty().boxed());
        }
        // Asked for a range, oci-client leaves the hashing to us.
        let reference = self.repository.reference("");
        let asked =
            self.oci
                .pull_blob_stream_partial(&reference, digest.as_str(), range.start, None);
        let (body, position) = match in_time(asked).await? {
            BlobResponse::Partial(body) => (body.stream, range.start),
            BlobResponse::Full(body) => (body.stream, 0),
        };
        let reader = RangeReader {
            body,
            position,
            range,
        };
        Ok(stream::try_unfold(reader, RangeReader::next).boxed())
    }

    /// In one request. The registry refuses bytes that do not have the digest.
    pub async fn upload(
        &self,
        digest: &Digest,
        size: u64,
        pieces: BoxStream<'static, io::Result<Bytes>>,
    ) -> Result<(), Problem> {
        let sent = Counter::default();
        let counting = sent.clone();
        let pieces = pieces
            .inspect_ok(move |piece| counting.add(piece.len() as u64))
            .map_err(OciDistributionError::from);
        let reference = self.repository.reference("");
        let upload = self
            .oci
            .push_blob_stream(&reference, pieces, digest.as_str(), Some(size));

        let mut upload = std::pin::pin!(upload);
        loop {
            let before = sent.get();
            let patience = if before < size {
                PATIENCE
            } else {
                PATIENCE_AFTER_UPLOAD
            };
            match tokio::time::timeout(patience, &mut upload).await {
                Ok(Ok(_) | Err(OciDistributionError::RegistryNoLocationError))
                    if sent.get() == size =>
                {
                    return Ok(());
                }
                Ok(outcome) => return Ok(outcome.map(drop)?),
                Err(_) if sent.get() == before => return Err(Problem::silent(patience)),
                Err(_) => {}
            }
        }
    }
}

/// Takes a range out of a reply, which begins earlier if the server knows no ranges.
struct RangeReader {
    body: BoxStream<'static, io::Result<Bytes>>,
    position: u64,
    range: Range<u64>,
}

impl RangeReader {
    async fn next(mut self) -> Result<Option<(Bytes, Self)>, Problem> {
        while self.position < self.range.end {
            let Some(mut piece) = in_time(self.body.try_next()).await? else {
                return Err(io::Error::other("the reply ends before the layer does").into());
            };
            piece.truncate((self.range.end - self.position) as usize);
            let unwanted = self.range.start.saturating_sub(self.position) as usize;
            self.position += piece.len() as u64;
            if unwanted < piece.len() {
                return Ok(Some((piece.split_off(unwanted), self)));
            }
        }
        Ok(None)
    }
}

pub(super) async fn in_time<T, E: Into<Problem>>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, Problem> {
    match tokio::time::timeout(PATIENCE, request).await {
        Ok(outcome) => outcome.map_err(Into::into),
        Err(_) => Err(Problem::silent(PATIENCE)),
    }
}

/// The body of a successful reply.
pub(super) async fn read_reply(
    request: reqwest::RequestBuilder,
    limit: u64,
) -> Result<Vec<u8>, Problem> {
    let reply = in_time(request.send()).await?;
    if !reply.status().is_success() {
        return Err(Problem::of_reply(reply).await);
    }
    read_body(reply, limit).await
}

pub(super) async fn read_body(
    mut reply: reqwest::Response,
    limit: u64,
) -> Result<Vec<u8>, Problem> {
    let mut bytes = Vec::new();
    while let Some(piece) = in_time(reply.chunk()).await? {
        bytes.extend_from_slice(&piece);
        if bytes.len() as u64 > limit {
            let limit = limit >> 20;
            let reason = format!("the reply goes past the limit of {limit} MiB");
            return Err(Problem::unusable(reason));
        }
    }
    Ok(bytes)
}
