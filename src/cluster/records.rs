//! Reading the records of installs.

use super::{Cluster, Filter, Resource};
use crate::failure::Result;
use crate::record::{self, Record};
use crate::stack::InstallId;

impl Cluster {
    /// `None` also for a user who may not read it, who can still check and diff; installing then fails on the rights.
    pub async fn record(&self, id: &InstallId) -> Result<Option<Record>> {
        match self.get(&Resource::SECRETS, Some(&id.namespace), &record::secret_name(&id.name)).await {
            Err(error) if error.is_forbidden() => Ok(None),
            secret => secret?.as_ref().map(Record::from_secret).transpose(),
        }
    }

    /// The records in a namespace, or everywhere that the user may look. One that cannot be read is an error of its own.
    pub async fn records(&self, namespace: Option<&str>, name: Option<&str>) -> Result<Vec<Result<Record>>> {
        let filter =
            Filter::labels(name.map_or_else(|| record::LABEL.to_owned(), |name| format!("{}={name}", record::LABEL)));
        let secrets = match self.list(&Resource::SECRETS, namespace, &filter).await {
            Err(error) if error.is_forbidden() && namespace.is_none() => {
                self.list(&Resource::SECRETS, Some(&self.endpoint().namespace), &filter).await?
            }
            secrets => secrets?,
        };
        Ok(secrets.iter().map(Record::from_secret).collect())
    }
}
