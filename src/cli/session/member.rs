//! A session for one cluster of a fleet.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Globals, Session};
use crate::cluster::{Confinement, Endpoint};
use crate::event::Events;
use crate::identity::ObjectKey;
use crate::image::PackagedImages;
use crate::install::Author;
use crate::render::{Captured, ClusterInfo, Given};

/// What a cluster is told, besides the command and the source.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Brief {
    pub cluster: ClusterInfo,
    pub namespace: Option<String>,
    pub timeout: Option<Duration>,
    pub dry_run: bool,
    /// Those of `--cluster-values`.
    pub values: Option<Given>,
    /// Set if the source is a package.
    pub images: Option<Arc<PackagedImages>>,
    pub author: Author,
    /// What the user has agreed to lose, if they were asked.
    pub agreed: Option<Arc<[ObjectKey]>>,
}

#[derive(Clone)]
pub(crate) struct Membership {
    pub brief: Brief,
    pub endpoint: Endpoint,
    pub source: Option<Arc<Captured>>,
    /// Set in a runner.
    pub confinement: Option<Arc<Confinement>>,
}

impl Session {
    /// It asks nothing and prints nothing, and its deadline starts now.
    pub fn for_member(&self, member: Membership, events: Events) -> Self {
        let globals = Globals {
            namespace: member.brief.namespace.clone(),
            timeout: member.brief.timeout,
            dry_run: member.brief.dry_run,
            yes: true,
            ..self.globals.clone()
        };
        let reporter = self.reporter.relaying_to(events);
        Self {
            began: self.began.renewed(Duration::ZERO),
            interrupt: self.interrupt.clone(),
            member: Some(member),
            ..Self::new(globals, self.program.clone(), reporter)
        }
    }

    /// `None` unless this is one cluster of a fleet.
    pub fn brief(&self) -> Option<&Brief> {
        self.member.as_ref().map(|member| &member.brief)
    }

    pub fn author(&self) -> Author {
        self.brief()
            .map(|brief| brief.author.clone())
            .unwrap_or_default()
    }

    pub fn packaged_images(&self) -> Option<Arc<PackagedImages>> {
        self.brief()?.images.clone()
    }
}
