//! The line of every field of a document, in eight bytes each: a hash of its path stands in for the path.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// FNV-1a over a path as it is written, such as `.spec.ports[0].name`, so a key may hold dots.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct PathHash(u64);

impl Default for PathHash {
    fn default() -> Self {
        Self(0xcbf2_9ce4_8422_2325)
    }
}

impl PathHash {
    fn then(self, text: &str) -> Self {
        Self(text.bytes().fold(self.0, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        }))
    }

    pub fn key(self, key: &str) -> Self {
        self.then(".").then(key)
    }

    pub fn item(self, index: usize) -> Self {
        self.then("[").then(&index.to_string()).then("]")
    }

    fn short(self) -> u32 {
        (self.0 ^ (self.0 >> 32)) as u32
    }
}

#[derive(Default)]
pub(super) struct LineTable(Vec<(u32, u32)>);

impl LineTable {
    pub fn add(&mut self, path: PathHash, line: usize) {
        self.0
            .push((path.short(), line.try_into().unwrap_or(u32::MAX)));
    }

    pub fn finish(mut self) -> Lines {
        self.0.sort_unstable();
        Lines {
            table: self.0.into(),
            root: PathHash::default(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Lines {
    table: Arc<[(u32, u32)]>,
    root: PathHash,
}

impl Lines {
    /// The same lines, seen from one item of a `List`.
    pub fn of_list_item(&self, index: usize) -> Self {
        Self {
            table: self.table.clone(),
            root: self.root.key("items").item(index),
        }
    }

    /// The line of the field, or else of its nearest parent.
    pub fn find(&self, path: &str) -> Option<usize> {
        let mut hash = self.root;
        let mut nearest = self.exact(hash);
        let path = format!(".{}", path.trim_start_matches('.'));
        for (at, letter) in path.char_indices() {
            if at > 0 && matches!(letter, '.' | '[') {
                nearest = self.exact(hash).or(nearest);
            }
            hash = hash.then(letter.encode_utf8(&mut [0; 4]));
        }
        self.exact(hash).or(nearest)
    }

    fn exact(&self, path: PathHash) -> Option<usize> {
        let after = self
            .table
            .partition_point(|(hash, _)| *hash <= path.short());
        let (hash, line) = self.table.get(after.checked_sub(1)?)?;
        (*hash == path.short()).then_some(*line as usize)
    }
}
