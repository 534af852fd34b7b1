//! From a file that is not where the program looks for it to the mounts.

use super::{access, lines, writers};
use crate::diagnose::log::{Problem, Record, contains_any, mention};
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{File, Inputs, Setting, base_name};
use crate::k8s::runtime::{Volume, VolumeKind, is_under};
use crate::k8s::{Pod, VolumeMount};
use crate::text;

/// Where images usually keep their own code.
const CODE_FOLDERS: [&str; 5] = [
    "/app",
    "/code",
    "/opt/app",
    "/usr/src/app",
    "/home/node/app",
];

/// The path that an error is about. A relative one counts if the working folder is known.
pub(super) fn subject(inputs: &Inputs<'_>, record: &Record) -> Option<String> {
    let said = record.said();
    if let Some(path) = mention::paths(&said).first() {
        return Some((*path).to_owned());
    }
    let relative = relative_path(&said)?;
    let folder = inputs.container.written().working_dir()?;
    Some(format!("{}/{relative}", folder.trim_end_matches('/')))
}

fn relative_path(said: &str) -> Option<&str> {
    let mut quoted = mention::quoted(said).into_iter();
    let path = quoted.find(|word| word.contains(['.', '/']) && !word.contains([' ', ':']))?;
    Some(path.trim_start_matches("./"))
}

pub(super) fn volume_kind<'i>(inputs: &Inputs<'i>, mount: VolumeMount<'_>) -> VolumeKind<'i> {
    Volume::behind(Pod(inputs.container.pod), mount).map_or(VolumeKind::Other, Volume::kind)
}

fn files_in<'i>(inputs: &'i Inputs<'_>, mount: VolumeMount<'_>) -> Vec<&'i File> {
    let files = inputs.files.iter();
    files
        .filter(|file| is_under(&file.path, mount.path()))
        .collect()
}

pub(super) fn missing_file(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let Some(path) = subject(inputs, record) else {
        let said = record.said();
        return mounted_elsewhere(inputs, relative_path(&said)?);
    };
    if let Some(explanation) = of_missing_path(inputs, &path) {
        return Some(explanation);
    }
    if inputs.container.written().mount_holding(&path).is_some() {
        return None;
    }

    let place = inputs.in_place_of(&path);
    let fix = format!(
        "Neither the image nor a volume supplies {path}. Mount a volume at {}, or correct the path{place}.",
        folder_of(&path)
    );
    Some(Explanation::new(Support::Wording, fix))
}

/// A web server finds no page for a folder.
pub(super) fn no_index(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let path = format!("{}/index.html", subject(inputs, record)?);
    of_missing_path(inputs, &path)
}

/// The error says that a file cannot be opened, and not why. The mounts may tell.
pub(super) fn unopened(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    #[rustfmt::skip]
    const FAILURES: [&str; 7] = ["unable to", "cannot", "can't", "could not", "couldn't", "failed to", "error"];
    let said = record.said().to_lowercase();
    let cannot_open = FAILURES.iter().any(|failure| {
        let phrases = ["open", "read", "load", "access"].map(|verb| format!("{failure} {verb}"));
        contains_any(&said, &phrases.each_ref().map(String::as_str))
    });
    if !cannot_open || record.sign(Problem::BadValue).is_some() {
        return None;
    }

    let path = subject(inputs, record)?;
    let mount = inputs.container.written().mount_holding(&path)?;
    // Only of a ConfigMap or Secret is every file known.
    let is_folder = inputs
        .files
        .iter()
        .any(|file| file.path != path && is_under(&file.path, &path));
    if volume_kind(inputs, mount) != VolumeKind::Config || is_folder {
        return None;
    }
    access::closed_file(inputs, &path).or_else(|| of_missing_path(inputs, &path))
}

/// Why nothing is at this path, as far as the mounts tell.
pub(in crate::diagnose::rules) fn of_missing_path(
    inputs: &Inputs<'_>,
    path: &str,
) -> Option<Explanation> {
    if inputs.file_at(path).is_some() {
        return None;
    }
    if let Some(explanation) = mounted_elsewhere(inputs, path) {
        return Some(explanation);
    }
    let Some(mount) = inputs.container.written().mount_holding(path) else {
        return never_mounted(inputs, path);
    };
    match volume_kind(inputs, mount) {
        VolumeKind::Config if !inputs.knows_every_file(mount) => None,
        VolumeKind::Config => {
            wrong_sub_path(inputs, mount).or_else(|| lacking_key(inputs, mount, path))
        }
        _ => Some(not_in_volume(inputs, mount, path)),
    }
}

fn mounted_elsewhere(inputs: &Inputs<'_>, path: &str) -> Option<Explanation> {
    let mut files = inputs.files.iter();
    let file = files.find(|file| file.name() == base_name(path) && file.path != path)?;
    let place = inputs.in_place_of(path);
    let fix = format!(
        "Change the path to {}{place}, or change the mountPath of {} to match.",
        file.path, file.holder
    );
    let reason = format!(
        "it looks for {path}, but {} is mounted as {}",
        file.key, file.path
    );
    Some(Explanation::new(Support::Confirmed, fix).because(reason))
}

/// The pod has a volume that no container mounts.
fn never_mounted(inputs: &Inputs<'_>, path: &str) -> Option<Explanation> {
    let pod = Pod(inputs.container.pod);
    let unused = Volume::all_of(pod).find(|volume| {
        let mut mounts = pod
            .containers()
            .flat_map(|container| container.volume_mounts());
        !mounts.any(|mount| mount.volume() == volume.name())
    })?;
    let fix = format!(
        "The pod has a volume {} that no container mounts. If that holds {}, add it to the volumeMounts of container {}, at {}.",
        unused.name(),
        base_name(path),
        inputs.container.name(),
        folder_of(path)
    );
    Some(Explanation::new(Support::Spec, fix))
}

pub(super) fn folder_of(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((folder, _)) if !folder.is_empty() => folder,
        _ => path,
    }
}

fn lacking_key(inputs: &Inputs<'_>, mount: VolumeMount<'_>, path: &str) -> Option<Explanation> {
    let files = files_in(inputs, mount);
    let wanted = base_name(path);
    let near = text::closest(wanted, files.iter().map(|file| file.name()));
    let Some(file) = files.iter().find(|file| Some(file.name()) == near) else {
        return other_keys(inputs, mount, path).or_else(|| hidden_by(inputs, mount, path));
    };

    let place = inputs.in_place_of(path);
    let fix = format!(
        "Rename key {} of {} to {wanted}, or change the path to {}{place}.",
        file.key,
        inputs.context.placed(&file.holder),
        file.path
    );
    let reason = format!(
        "it looks for {path}, but {} has {}",
        file.holder,
        file.name()
    );
    Some(Explanation::new(support_of(file), fix).because(reason))
}

/// The volume has files that may be the one, under other names. Nothing shows that the image has any there.
fn other_keys(inputs: &Inputs<'_>, mount: VolumeMount<'_>, path: &str) -> Option<Explanation> {
    let wanted = base_name(path);
    let folder = mount.path().trim_end_matches('/');
    let files = files_in(inputs, mount);
    let file = *files.first()?;
    let is_code =
        CODE_FOLDERS.contains(&folder) || inputs.container.written().working_dir() == Some(folder);
    // A file that asks for the missing one is not that one.
    let only_ask = files.iter().all(|file| !file.lines_with(wanted).is_empty());
    if only_ask || (is_code && !file.is_secret()) {
        return None;
    }

    let names = text::list(files.iter().map(|file| file.name()), 5);
    let reason = format!(
        "it looks for {path}, but {} is mounted at {folder} and has only {names}",
        file.holder
    );
    let meant = match files.len() {
        1 => file.path.clone(),
        _ => format!("the right one of {names}"),
    };
    let mut fix = format!(
        "Change the path{} to {meant}, or add the key {wanted} to {}.",
        inputs.in_place_of(path),
        inputs.context.placed(&file.holder)
    );
    if !file.is_secret() {
        fix += &format!(
            " If {wanted} is a file of the image, the mount hides it: mount each key by itself (mountPath: {}, subPath: {}).",
            file.path,
            file.name()
        );
    }
    let explanation = Explanation::new(support_of(file), fix).because(reason);
    Some(explanation.remarks(also_missing(inputs, folder, path)))
}

/// The program stops at the first file that is missing, and would stop at these next.
fn also_missing(inputs: &Inputs<'_>, folder: &str, path: &str) -> Option<String> {
    let settings = inputs.container.settings();
    let files = inputs.files.iter().filter(|file| !file.is_secret());
    let texts = files.map(|file| &file.text).chain([&settings]);

    let mut others: Vec<&str> = texts.flat_map(|text| mention::paths(text)).collect();
    others.retain(|other| {
        folder_of(other) == folder
            && *other != path
            && *other != folder
            && !other.contains(['*', '$'])
            && !inputs.places_of(other).is_empty()
            && !inputs.files.iter().any(|file| is_under(&file.path, other))
    });
    let other = others.first()?;
    Some(format!(
        "{other} is missing too. It is named{}.",
        inputs.in_place_of(other)
    ))
}

/// Controllers often fill a Secret in later.
fn support_of(file: &File) -> Support {
    if file.is_secret() {
        Support::Spec
    } else {
        Support::Confirmed
    }
}

fn hidden_by(inputs: &Inputs<'_>, mount: VolumeMount<'_>, wanted: &str) -> Option<Explanation> {
    let files = files_in(inputs, mount);
    let file = files.first()?;
    let reason = format!(
        "it cannot find {wanted}, as {} is mounted at {} and hides the image's files there",
        file.holder,
        mount.path()
    );
    let fix = format!(
        "Mount each key by itself (mountPath: {}, subPath: {}), or choose another mountPath. If {wanted} is not in the image, add it to {}.",
        file.path,
        file.name(),
        inputs.context.placed(&file.holder)
    );
    let names = text::list(files.iter().map(|file| file.name()), 5);
    let explanation = Explanation::new(support_of(file), fix).because(reason);
    Some(explanation.remark(format!("{} holds only {names}.", mount.path())))
}

/// A volume that starts empty, unless another container fills it.
fn not_in_volume(inputs: &Inputs<'_>, mount: VolumeMount<'_>, wanted: &str) -> Explanation {
    let volume = mount.volume();
    if let Some(explanation) = writers::of_volume(inputs, mount, wanted) {
        return explanation;
    }

    let reason = format!(
        "it cannot find {wanted}, as volume {volume} is mounted at {} and hides the image's files there",
        mount.path()
    );
    let fix = "Choose another mountPath for that volume, or fill it from an init container.";
    Explanation::new(Support::Spec, fix).because(reason)
}

pub(super) fn missing_module(inputs: &Inputs<'_>, record: &Record, name: &str) -> Explanation {
    let frame = lines::own_frame(inputs, record);
    // A library that mounted code imports is no file of that mount.
    if frame.is_none()
        && let Some(hidden) = hidden_code(inputs, name)
    {
        return hidden;
    }

    let image = inputs.container.written().image();
    let wanted_by = match frame {
        Some((file, number)) => Some(inputs.describe(Setting::Line(file, number))),
        None => inputs.where_is(name),
    };
    let or_correct = wanted_by.map_or_else(String::new, |place| {
        format!(", or correct the name in {place}")
    });
    let fix = format!("Add {name} to the image {image} and rebuild it{or_correct}.");
    Explanation::new(Support::Spec, fix)
}

/// A mount over the folder that the program is started from.
fn hidden_code(inputs: &Inputs<'_>, name: &str) -> Option<Explanation> {
    let written = inputs.container.written();
    let settings = inputs.container.settings();
    let is_started_by_image = written.command().next().is_none();
    let is_entry_point = mention::has_word(&settings, name);

    let mount = written.volume_mounts().find(|mount| {
        let folder = mount.path().trim_end_matches('/');
        let is_home =
            written.working_dir() == Some(folder) || mention::paths(&settings).contains(&folder);
        let is_usual = CODE_FOLDERS.contains(&folder);
        (is_entry_point && (is_home || is_usual)) || (is_started_by_image && is_usual)
    })?;

    let files = files_in(inputs, mount);
    let stems = files
        .iter()
        .filter_map(|file| file.name().split('.').next());
    if let Some(near) = text::closest(name, stems) {
        let place = inputs.where_is(name)?;
        let fix = format!("{} holds {near}. Use that name in {place}.", mount.path());
        return (near != name).then(|| Explanation::new(Support::Confirmed, fix));
    }
    match volume_kind(inputs, mount) {
        VolumeKind::Config => hidden_by(inputs, mount, name),
        _ => Some(not_in_volume(inputs, mount, name)),
    }
}

pub(super) fn missing_program(inputs: &Inputs<'_>, name: &str) -> Explanation {
    if name.starts_with('/')
        && let Some(explanation) = of_missing_path(inputs, name)
    {
        return explanation;
    }

    let image = inputs.container.written().image();
    let hint = match base_name(name) {
        "python" => " Many images have only python3.",
        "bash" => " Many images have only sh.",
        "curl" => " Many images have only wget.",
        _ => "",
    };
    let place = inputs
        .where_is(name)
        .unwrap_or_else(|| "the command".to_owned());
    let fix = format!(
        "Image {image} lacks that program. Correct {place}, or use an image that has it.{hint}"
    );
    Explanation::new(Support::Spec, fix)
}

/// A volume mounted where a file is meant, or a `subPath` that names no key, makes a folder.
pub(super) fn is_a_folder(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let named = subject(inputs, record);
    let mut mounts = inputs.container.written().volume_mounts();
    let mount = mounts.find(|mount| match &named {
        Some(path) => mount.path() == path,
        None => base_name(mount.path()).contains('.') && inputs.file_at(mount.path()).is_none(),
    })?;

    if !mount.sub_path().is_empty() {
        return wrong_sub_path(inputs, mount).or_else(|| Some(folder_by_sub_path(mount)));
    }

    let path = mount.path();
    let volume = mount.volume();
    let files = files_in(inputs, mount);
    let key = files.first().map_or(base_name(path), |file| file.name());
    let fix = format!("Add subPath: {key} to the mount of volume {volume}.");
    let reason =
        format!("{path} is a folder, as volume {volume} is mounted there without a subPath");
    Some(Explanation::new(Support::Confirmed, fix).because(reason))
}

/// The kubelet makes an empty folder for a `subPath` that names nothing.
fn folder_by_sub_path(mount: VolumeMount<'_>) -> Explanation {
    let fix = format!("Set that subPath to a file in volume {}.", mount.volume());
    Explanation::new(Support::Confirmed, fix).because(names_no_file(mount))
}

fn names_no_file(mount: VolumeMount<'_>) -> String {
    format!(
        "{} is a folder, as its subPath {} names no file of volume {}",
        mount.path(),
        mount.sub_path(),
        mount.volume()
    )
}

/// A `subPath` that is none of the keys of its ConfigMap or Secret.
pub(in crate::diagnose::rules) fn wrong_sub_path(
    inputs: &Inputs<'_>,
    mount: VolumeMount<'_>,
) -> Option<Explanation> {
    let sub_path = mount.sub_path();
    let files = inputs.volume_files(mount);
    let first = files.first()?;
    let is_a_key = files.iter().any(|file| is_under(&file.path, sub_path));
    if sub_path.is_empty() || is_a_key || !inputs.knows_every_file(mount) {
        return None;
    }

    let names = || files.iter().map(|file| file.path.as_str());
    let holder = inputs.context.placed(&first.holder);
    let fix = match (text::closest(sub_path, names()), files.len()) {
        (Some(near), _) => format!("Set that subPath to {near}, which {holder} has."),
        (None, 1) => format!("Set that subPath to {}, which {holder} has.", first.path),
        (None, _) => format!(
            "Set that subPath to one of {}, which {holder} has.",
            text::list(names(), 5)
        ),
    };
    Some(Explanation::new(support_of(first), fix).because(names_no_file(mount)))
}

pub(super) fn no_space(inputs: &Inputs<'_>, record: &Record) -> Explanation {
    let path = subject(inputs, record).unwrap_or_default();
    let Some(mount) = inputs.container.written().mount_holding(&path) else {
        let fix = if is_under(&path, "/dev/shm") {
            "Mount an emptyDir with medium: Memory at /dev/shm."
        } else {
            "Enlarge the volume that it writes to, or free space there or on the node."
        };
        return Explanation::new(Support::Wording, fix);
    };

    let fix = match volume_kind(inputs, mount) {
        VolumeKind::Pvc(name) => {
            format!("Enlarge PersistentVolumeClaim/{name}, or free space on it.")
        }
        VolumeKind::EmptyDir => format!(
            "Raise the sizeLimit of volume {}, or free space on the node.",
            mount.volume()
        ),
        _ => format!("Free space on volume {}.", mount.volume()),
    };
    Explanation::new(Support::Spec, fix)
}
