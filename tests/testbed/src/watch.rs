//! Following the objects of one kind.

use std::sync::mpsc::Sender;
use std::time::Duration;

use serde_json::Value;

use crate::api::Api;
use crate::serve::Task;
use crate::wait::{items, text};

pub(crate) enum Change {
    /// Everything there is; whatever else was known is gone.
    Listed(Vec<Value>),
    Updated(Value),
    Removed(Value),
}

/// Sends the changes of a collection until the task is dropped, listing again after every interruption.
pub(crate) fn follow(api: Api, collection: String, changes: Sender<Change>) -> Task {
    Task::spawn(async move {
        loop {
            let _ = list_and_watch(&api, &collection, &changes).await;
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    })
}

async fn list_and_watch(
    api: &Api,
    collection: &str,
    changes: &Sender<Change>,
) -> anyhow::Result<()> {
    let list: Value = api
        .prepare("GET", collection)
        .send()
        .await?
        .error_for_status()?
        .json()
        .await?;
    changes.send(Change::Listed(items(&list["items"]).to_vec()))?;
    let path = format!(
        "{collection}?watch=true&resourceVersion={}",
        text(&list["metadata"]["resourceVersion"])
    );
    let mut response = api.prepare("GET", &path).send().await?.error_for_status()?;
    let mut buffer = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        buffer.extend_from_slice(&chunk);
        while let Some(end) = buffer.iter().position(|&byte| byte == b'\n') {
            let mut event: Value = serde_json::from_slice(&buffer[..end])?;
            buffer.drain(..=end);
            let object = event["object"].take();
            match text(&event["type"]) {
                "ADDED" | "MODIFIED" => changes.send(Change::Updated(object))?,
                "DELETED" => changes.send(Change::Removed(object))?,
                _ => return Ok(()),
            }
        }
    }
    Ok(())
}
