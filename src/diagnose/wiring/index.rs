//! Finds objects by name and workloads by label, so that no check has to search the whole set.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::k8s::{Service, Workload, kinds};
use crate::manifest::{Json, ObjectKey};

/// No check looks at more workloads than this for one Service.
pub(super) const MOST_WORKLOADS: usize = 64;
const LONGEST_LABEL: usize = 63;

/// Labels that pods get from their controller, and that no template shows.
const ADDED_LABELS: [&str; 9] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-completion-index",
    "batch.kubernetes.io/job-name",
    "controller-revision-hash",
    "controller-uid",
    "job-name",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

/// A label's key and value.
pub(super) type Pair<'a> = (&'a str, &'a str);

pub(super) struct Index<'a> {
    default_namespace: &'a str,
    /// Of the core group, by kind, namespace and name.
    objects: HashMap<(&'a str, &'a str, &'a str), &'a Value>,
    workloads: Vec<Workload<'a>>,
    by_name: HashMap<&'a str, Vec<Workload<'a>>>,
    by_label: HashMap<(&'a str, Pair<'a>), Vec<Workload<'a>>>,
    /// By namespace and each spelling of a label's value. Most sets never need it.
    by_spelling: OnceCell<HashMap<(&'a str, String), Vec<Workload<'a>>>>,
    /// The namespace, selector and target of every Service's ports.
    targets: HashSet<(&'a str, &'a Value, &'a Value)>,
}

impl<'a> Index<'a> {
    pub fn new(objects: &[&'a Value], default_namespace: &'a str) -> Self {
        let mut index = Self {
            default_namespace,
            objects: HashMap::new(),
            workloads: Vec::new(),
            by_name: HashMap::new(),
            by_label: HashMap::new(),
            by_spelling: OnceCell::new(),
            targets: HashSet::new(),
        };
        for object in objects {
            index.add(object);
        }
        index
    }

    fn add(&mut self, object: &'a Value) {
        let namespace = self.namespace(object);
        if object.group().is_empty() {
            self.objects
                .insert((object.kind(), namespace, object.name()), object);
        }

        if object.group().is_empty() && object.kind() == "Service" {
            let service = Service(object);
            for port in service.ports() {
                self.targets
                    .insert((namespace, service.selector(), port.target()));
            }
        }

        if let Some(workload) = Workload::of(object) {
            self.workloads.push(workload);
            self.by_name
                .entry(workload.name())
                .or_default()
                .push(workload);
            for pair in pairs(workload.template().labels()) {
                self.by_label
                    .entry((namespace, pair))
                    .or_default()
                    .push(workload);
            }
        }
    }

    /// Empty for a cluster-wide object.
    pub fn namespace(&self, object: &'a Value) -> &'a str {
        if kinds::is_cluster_wide(object.group(), object.kind()) {
            return "";
        }
        object.namespace().unwrap_or(self.default_namespace)
    }

    pub fn key(&self, object: &'a Value) -> ObjectKey {
        let namespace = Some(self.namespace(object)).filter(|name| !name.is_empty());
        ObjectKey::new(object.group(), object.kind(), namespace, object.name())
    }

    /// An object of the core group.
    pub fn get(&self, kind: &str, namespace: &str, name: &str) -> Option<&'a Value> {
        self.objects.get(&(kind, namespace, name)).copied()
    }

    /// The workloads of this name, in any namespace.
    pub fn named(&self, name: &str) -> impl Iterator<Item = Workload<'a>> {
        let namesakes = self.by_name.get(name).into_iter().flatten();
        namesakes.copied().take(MOST_WORKLOADS)
    }

    /// Whether this Service, or another with the same selector, sends to the port.
    pub fn is_target(&self, service: Service<'a>, port: &Value) -> bool {
        self.targets
            .contains(&(self.namespace(service.0), service.selector(), port))
    }

    /// The workloads whose pods it selects. `None` if its selector says nothing that a template could show.
    pub fn selected_by(&self, service: Service<'a>) -> Option<Vec<Workload<'a>>> {
        let namespace = self.namespace(service.0);
        let wanted = selector_pairs(service);
        let with_rarest_label = wanted
            .iter()
            .map(|pair| {
                self.by_label
                    .get(&(namespace, *pair))
                    .map_or(&[][..], Vec::as_slice)
            })
            .min_by_key(|workloads| workloads.len())?;

        let selected = with_rarest_label
            .iter()
            .copied()
            .filter(|workload| unmatched(&wanted, workload.template().labels()).is_empty());
        Some(selected.take(MOST_WORKLOADS).collect())
    }

    /// Workloads in its namespace that may have every value of its selector, give or take a letter.
    pub fn resembling(&self, service: Service<'a>) -> Vec<Workload<'a>> {
        let by_spelling = self.by_spelling.get_or_init(|| self.index_spellings());
        let namespace = self.namespace(service.0);

        let mut for_each_value = Vec::new();
        for (_, value) in selector_pairs(service) {
            let lists: Vec<&Vec<Workload<'a>>> = spellings(value)
                .into_iter()
                .filter_map(|spelling| by_spelling.get(&(namespace, spelling)))
                .collect();
            for_each_value.push(lists);
        }

        let rarest = for_each_value
            .into_iter()
            .min_by_key(|lists| lists.iter().map(|list| list.len()).sum::<usize>());
        let workloads = rarest.into_iter().flatten().flatten();
        workloads.copied().take(MOST_WORKLOADS).collect()
    }

    fn index_spellings(&self) -> HashMap<(&'a str, String), Vec<Workload<'a>>> {
        let mut by_spelling: HashMap<_, Vec<_>> = HashMap::new();
        for &workload in &self.workloads {
            let values = pairs(workload.template().labels()).map(|(_, value)| value);
            let all: HashSet<String> = values.flat_map(spellings).collect();
            for spelling in all {
                let key = (self.namespace(workload.0), spelling);
                by_spelling.entry(key).or_default().push(workload);
            }
        }
        by_spelling
    }
}

pub(super) fn pairs(labels: &Value) -> impl Iterator<Item = Pair<'_>> {
    let entries = labels.entries("");
    entries.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
}

/// The part of a Service's selector that a pod template has to match.
pub(super) fn selector_pairs(service: Service<'_>) -> Vec<Pair<'_>> {
    let all = pairs(service.selector());
    all.filter(|(key, _)| !ADDED_LABELS.contains(key)).collect()
}

/// The wanted pairs that the labels lack.
pub(super) fn unmatched<'w>(wanted: &[Pair<'w>], labels: &Value) -> Vec<Pair<'w>> {
    let wanted = wanted.iter().copied();
    wanted
        .filter(|(key, value)| labels[key] != *value)
        .collect()
}

/// In lower case, and without separators.
pub(super) fn simplified(word: &str) -> String {
    let letters = word
        .chars()
        .take(LONGEST_LABEL)
        .filter(char::is_ascii_alphanumeric);
    letters.map(|letter| letter.to_ascii_lowercase()).collect()
}

/// The word, and the word less each of its letters. Two words that are one typo apart share a spelling.
fn spellings(word: &str) -> Vec<String> {
    let whole = simplified(word);
    let mut all = vec![whole.clone()];
    for position in 0..whole.len() {
        let mut shorter = whole.clone();
        shorter.remove(position);
        all.push(shorter);
    }
    all.dedup();
    all
}
