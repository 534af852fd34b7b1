//! From a file that a shared volume lacks to the container that should have put it there.

use super::paths::folder_of;
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{Inputs, Setting, base_name};
use crate::k8s::VolumeMount;
use crate::k8s::runtime::is_under;

/// `None` if no other container mounts this volume.
pub(super) fn of_volume(
    inputs: &Inputs<'_>,
    mount: VolumeMount<'_>,
    wanted: &str,
) -> Option<Explanation> {
    let volume = mount.volume();
    let (writer, theirs) = inputs
        .container
        .neighbours()
        .into_iter()
        .find_map(|other| {
            let mut mounts = other.written().volume_mounts();
            Some((other, mounts.find(|theirs| theirs.volume() == volume)?))
        })?;

    let in_volume = wanted.strip_prefix(mount.path().trim_end_matches('/'));
    let fix = match in_volume.filter(|_| mount.sub_path() == theirs.sub_path()) {
        Some(rest) => {
            let target = format!("{}{rest}", theirs.path().trim_end_matches('/'));
            if let Some(explanation) = copied_too_deep(inputs, &writer, &target, wanted) {
                return Some(explanation);
            }
            format!("Have container {} write it as {target}.", writer.name())
        }
        None => format!(
            "Have container {} write it under {}, where it mounts that volume.",
            writer.name(),
            theirs.path()
        ),
    };
    let remark = format!(
        "{wanted} lies in volume {volume}, which container {} shares.",
        writer.name()
    );
    Some(Explanation::new(Support::Spec, fix).remark(remark))
}

/// `cp -r /site /out` makes `/out/site`, since a mount point always exists. `target` is the writer's path for `wanted`.
fn copied_too_deep<'i>(
    inputs: &Inputs<'i>,
    writer: &Container<'i>,
    target: &str,
    wanted: &str,
) -> Option<Explanation> {
    let script = writer.command_line().join(" ");
    let mut commands = script.split([';', '&', '|', '\n']);
    let (source, destination) = commands.find_map(folder_copy)?;

    let is_mount_point = writer
        .written()
        .volume_mounts()
        .any(|mount| mount.path().trim_end_matches('/') == destination);
    let made = format!("{destination}/{}", base_name(source));
    if !is_mount_point || folder_of(target) != destination || is_under(target, &made) {
        return None;
    }

    let reason = format!(
        "it finds no {wanted}, as container {} copies a folder itself, whose files land in {}/{}",
        writer.name(),
        folder_of(wanted),
        base_name(source)
    );
    let place = Inputs::of(inputs.context, writer).describe(Setting::CommandLine);
    let fix = format!("Copy the folder's content: change {source} to {source}/. in {place}.");
    Some(Explanation::new(Support::Spec, fix).because(reason))
}

/// The source and destination of a recursive `cp` that copies one folder, and not its content.
fn folder_copy(command: &str) -> Option<(&str, &str)> {
    let words = command.split_whitespace().skip_while(|word| *word != "cp");
    let (flags, paths): (Vec<&str>, Vec<&str>) =
        words.skip(1).partition(|word| word.starts_with('-'));
    let [source, destination] = paths[..] else {
        return None;
    };

    let flags = flags.concat();
    let is_recursive = flags.contains(['r', 'R', 'a']);
    let makes_no_folder = flags.contains('T') || flags.contains("no-target");
    let source = source.trim_end_matches('/');
    let is_a_folder = !base_name(source).contains(['.', '*', '$']);
    (is_recursive && !makes_no_folder && is_a_folder)
        .then_some((source, destination.trim_end_matches(['/', '.'])))
}
