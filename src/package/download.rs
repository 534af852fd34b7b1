//! One layer, from its registry to its place in the file.

use std::sync::{Arc, Mutex, PoisonError};

use futures::StreamExt;

use super::blocking;
use super::layout::Entry;
use super::partial::{EntryWriter, Partial};
use super::progress::Progress;
use super::registry::{Client, Problem, Repository, Scope, Session};
use crate::failure::Result;

/// How many pieces of a reply are handed to the disk at once, if that many have come.
const BATCH: usize = 4;

pub(super) async fn layer(
    client: &Client,
    repository: &Repository,
    entry: &Entry,
    partial: &Partial,
    progress: &Progress,
) -> Result<()> {
    let download = Download {
        entry,
        progress,
        writer: Arc::new(Mutex::new(partial.writer(entry))),
    };
    let kept = progress.kept.clone();
    download
        .on_disk(move |writer| writer.resume(|size| kept.add(size)))
        .await?;

    let is_resumed = download.written() > 0;
    let mut outcome = download.complete(client, repository).await;
    if is_resumed && matches!(outcome, Ok(false)) {
        // What the earlier run left may be what is wrong.
        progress.lost.add(entry.size);
        outcome = download.complete(client, repository).await;
    }
    let problem = match outcome {
        Ok(true) => return Ok(()),
        Ok(false) => Problem::wrong_bytes(),
        Err(problem) => problem,
    };
    Err(problem.pulling(&format!("{repository}@{}", entry.digest)))
}

struct Download<'a> {
    entry: &'a Entry,
    progress: &'a Progress,
    writer: Arc<Mutex<EntryWriter>>,
}

impl Download<'_> {
    /// Gets the rest, and says whether the whole has its digest.
    async fn complete(&self, client: &Client, repository: &Repository) -> Result<bool, Problem> {
        while self.written() < self.entry.size {
            let before = self.written();
            let scope = Scope::pull(repository);
            match client
                .attempt(&scope, async |session| self.rest(session).await)
                .await
            {
                // A bad line may break any number of times, as long as each time brings more.
                Err(problem) if problem.is_transient() && self.written() > before => {}
                outcome => outcome?,
            }
        }
        Ok(self.on_disk(EntryWriter::finish).await?)
    }

    async fn rest(&self, session: &Session) -> Result<(), Problem> {
        let range = self.written()..self.entry.size;
        let pieces = session.pull(&self.entry.digest, range).await?;
        let mut batches = pieces.ready_chunks(BATCH);
        while let Some(batch) = batches.next().await {
            let mut pieces = Vec::new();
            let mut outcome = Ok(());
            for piece in batch {
                outcome = piece.map(|piece| pieces.push(piece));
            }
            let size = pieces.iter().map(|piece| piece.len() as u64).sum();
            self.on_disk(move |writer| writer.write(&pieces)).await?;
            self.progress.moved.add(size);
            outcome?;
        }
        Ok(())
    }

    fn written(&self) -> u64 {
        let writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        writer.written
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut EntryWriter) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let writer = self.writer.clone();
        blocking(move || work(&mut writer.lock().unwrap_or_else(PoisonError::into_inner))).await?
    }
}
