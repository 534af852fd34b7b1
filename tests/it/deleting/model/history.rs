//! What can happen in a history, and how often.

use proptest::prelude::*;
use proptest::{bool, collection, option};

/// The objects that a source or another team can make, as kind and name.
pub const OBJECTS: [(&str, &str); 7] = [
    ("ConfigMap", "mounted"),
    ("ConfigMap", "pinned"),
    ("ConfigMap", "colours"),
    ("ConfigMap", "shapes"),
    ("ConfigMap", "sizes"),
    ("Secret", "login"),
    ("PersistentVolumeClaim", "disk"),
];
/// Another team's Deployment may need this one.
pub const MOUNTED: usize = 0;
/// Its manifest names the first namespace, so that installs in different namespaces meet.
pub const PINNED: usize = 1;
/// Its manifest is a stub, with an empty password.
pub const LOGIN: usize = 5;
/// The last of a source's files is in a subfolder.
pub const FILES: usize = 3;

#[derive(Clone, Debug)]
pub struct History {
    /// For each of two sources, the file that holds each object. Both folders have the same name.
    pub sources: [Vec<Option<usize>>; 2],
    /// Whether the second namespace is left for `-n` to make.
    pub lacks_namespace: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub edits: Vec<(usize, Edit)>,
    pub meddling: Option<(usize, Meddling)>,
    pub namespace: usize,
    /// `None` leaves an install's name to be guessed, as `app`.
    pub name: Option<&'static str>,
    pub command: Command,
    /// The run is killed once it has made this many writes.
    pub kill_after: Option<usize>,
}

/// A change to a source.
#[derive(Clone, Copy, Debug)]
pub enum Edit {
    Put {
        object: usize,
        file: usize,
    },
    Remove {
        object: usize,
    },
    RemoveFile(usize),
    /// As a failed command leaves the file that it was to write.
    EmptyFile(usize),
    RestoreFiles,
    RenameFile(usize),
    MoveFolder,
}

/// What someone else does in a namespace.
#[derive(Clone, Copy, Debug)]
pub enum Meddling {
    /// Makes an object of their own, in the place of any that has its name.
    Make(usize),
    Delete(usize),
    FillInPassword,
    StartReader,
    StopReader,
}

#[derive(Clone, Copy, Debug)]
pub enum Command {
    Install(Install),
    Uninstall {
        purge: bool,
    },
    /// To one of the listed revisions, counted round from the first, or to the default one.
    Rollback(Option<usize>),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Install {
    pub source: usize,
    pub recursive: bool,
    pub prune: bool,
    pub take_over: bool,
    pub trims_history: bool,
}

pub fn any() -> impl Strategy<Value = History> {
    let sources = [source(0.6), source(0.25)];
    let steps = collection::vec(step(), 2..=5);
    (sources, bool::weighted(0.1), step_with(install()), steps).prop_map(
        |(sources, lacks_namespace, first, mut steps)| {
            steps.insert(0, first);
            History {
                sources,
                lacks_namespace,
                steps,
            }
        },
    )
}

fn source(share_of_objects: f64) -> impl Strategy<Value = Vec<Option<usize>>> {
    collection::vec(option::weighted(share_of_objects, 0..FILES), OBJECTS.len())
}

/// Mostly 0, so that most steps meet what earlier ones left.
fn one_of_two() -> impl Strategy<Value = usize> {
    bool::weighted(0.2).prop_map(usize::from)
}

fn step() -> impl Strategy<Value = Step> {
    step_with(prop_oneof![
        8 => install(),
        2 => bool::ANY.prop_map(|purge| Command::Uninstall { purge }),
        3 => option::weighted(0.7, 0..4_usize).prop_map(Command::Rollback),
    ])
}

fn step_with(command: impl Strategy<Value = Command>) -> impl Strategy<Value = Step> {
    let parts = (
        collection::vec((one_of_two(), edit()), 0..=3),
        option::weighted(0.4, (one_of_two(), meddling())),
        one_of_two(),
        prop_oneof![7 => Just(None), 1 => Just(Some("app")), 1 => Just(Some("other"))],
        command,
        option::weighted(0.25, 0..9_usize),
    );
    parts.prop_map(
        |(edits, meddling, namespace, name, command, kill_after)| Step {
            edits,
            meddling,
            namespace,
            name,
            command,
            kill_after,
        },
    )
}

fn install() -> impl Strategy<Value = Command> {
    let parts = (
        one_of_two(),
        bool::weighted(0.8),
        bool::weighted(0.1),
        bool::weighted(0.2),
        bool::weighted(0.2),
    );
    parts.prop_map(|(source, recursive, prune, take_over, trims_history)| {
        Command::Install(Install {
            source,
            recursive,
            prune,
            take_over,
            trims_history,
        })
    })
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        4 => (0..OBJECTS.len(), 0..FILES).prop_map(|(object, file)| Edit::Put { object, file }),
        4 => (0..OBJECTS.len()).prop_map(|object| Edit::Remove { object }),
        1 => (0..FILES).prop_map(Edit::RemoveFile),
        2 => (0..FILES).prop_map(Edit::EmptyFile),
        2 => Just(Edit::RestoreFiles),
        1 => (0..FILES).prop_map(Edit::RenameFile),
        1 => Just(Edit::MoveFolder),
    ]
}

fn meddling() -> impl Strategy<Value = Meddling> {
    prop_oneof![
        4 => (0..OBJECTS.len()).prop_map(Meddling::Make),
        2 => (0..OBJECTS.len()).prop_map(Meddling::Delete),
        2 => Just(Meddling::FillInPassword),
        2 => Just(Meddling::StartReader),
        1 => Just(Meddling::StopReader),
    ]
}
