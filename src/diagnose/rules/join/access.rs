//! From what a program may not do to its securityContext and its volumes.

use super::paths::{folder_of, subject, volume_kind};
use crate::cluster::Resource;
use crate::diagnose::log::{Record, Sign};
use crate::diagnose::rules::container::Container;
use crate::diagnose::rules::explanation::{Explanation, Support};
use crate::diagnose::rules::inputs::{Inputs, Setting, Source};
use crate::k8s::runtime::{Volume, VolumeKind};
use crate::k8s::{Pod, Pvc, VolumeMount};
use crate::manifest::Json;

/// `user 1000`, or `the image's user`.
fn user(inputs: &Inputs<'_>) -> String {
    let number = inputs.container.security().user();
    number.map_or_else(|| "the image's user".into(), |user| format!("user {user}"))
}

pub(super) fn read_only(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let path = subject(inputs, record).unwrap_or_default();
    if let Some(mount) = inputs.container.written().mount_holding(&path) {
        let fix = if volume_kind(inputs, mount) == VolumeKind::Config {
            format!(
                "ConfigMaps and Secrets are always mounted read-only, as volume {} is at {}. Have it write elsewhere, or copy the files to an emptyDir in an init container.",
                mount.volume(),
                mount.path()
            )
        } else if mount.is_read_only() {
            format!(
                "Remove readOnly: true from the mount of volume {} at {}.",
                mount.volume(),
                mount.path()
            )
        } else {
            return None;
        };
        return Some(Explanation::new(Support::Confirmed, fix));
    }
    if !inputs.container.security().has_read_only_root() {
        return None;
    }

    let place = match path.as_str() {
        "" => "where it writes".to_owned(),
        path => format!("at {}", folder_of(path)),
    };
    let fix = format!(
        "It has readOnlyRootFilesystem: true. Mount an emptyDir volume {place}, and wherever else it writes, which is often /tmp and /run."
    );
    Some(Explanation::new(Support::Confirmed, fix))
}

pub(super) fn not_permitted(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let path = subject(inputs, record)?;
    if let Some(mount) = inputs.container.written().mount_holding(&path) {
        return match volume_kind(inputs, mount) {
            VolumeKind::Config => unreadable_config(inputs, mount, &path),
            VolumeKind::EmptyDir => None,
            _ => Some(foreign_volume(inputs, mount)),
        };
    }

    let or_run_as = match inputs.container.security().user() {
        Some(_) => "set runAsUser to the user that the image was built for",
        None => "give that user the folder in the image",
    };
    let fix = format!(
        "No volume is mounted there, and in the image {} may not use {path}. If it writes there, mount an emptyDir at {}; or {or_run_as}.",
        user(inputs),
        folder_of(&path)
    );
    Some(Explanation::new(Support::Spec, fix))
}

/// A mounted file that only root may read, in a container that may not be root.
pub(super) fn closed_file(inputs: &Inputs<'_>, path: &str) -> Option<Explanation> {
    let security = inputs.container.security();
    let file = inputs.file_at(path)?;
    // The container may well be in root's group.
    if file.mode & 0o044 != 0 || security.fs_group().is_some() || security.user() == Some(0) {
        return None;
    }
    let mount = inputs.container.written().mount_holding(path)?;
    let reason = format!(
        "it cannot open {path}, whose mode {:04o} lets only root read it",
        file.mode
    );
    let explanation = unreadable_config(inputs, mount, path)?.because(reason);
    if security.is_known_not_to_be_root() {
        Some(explanation)
    } else {
        Some(explanation.unconfirmed())
    }
}

/// The files of a ConfigMap or Secret belong to root.
pub(in crate::diagnose::rules) fn unreadable_config(
    inputs: &Inputs<'_>,
    mount: VolumeMount<'_>,
    path: &str,
) -> Option<Explanation> {
    let file = inputs.file_at(path)?;
    let mode = file.mode;
    let is_readable = mode & 0o004 != 0 || inputs.container.security().fs_group().is_some();
    let is_script = file.text.starts_with("#!") || path.ends_with(".sh");

    let volume = mount.volume();
    let field = if mode == Volume::behind(Pod(inputs.container.pod), mount)?.file_mode() {
        "defaultMode"
    } else {
        "its item's mode"
    };
    let fix = if is_script && mode & 0o001 == 0 {
        format!(
            "Set {field}: 0755 on volume {volume}, which makes {} executable.",
            file.key
        )
    } else if !is_readable {
        format!("Set fsGroup in the pod's securityContext, or {field}: 0444 on volume {volume}.")
    } else {
        return None;
    };
    let remark = format!(
        "{path} comes from {}, belongs to root and has mode {mode:04o}.",
        file.holder
    );
    Some(Explanation::new(Support::Confirmed, fix).remark(remark))
}

/// `hostPath` or `nfs`, if that is what stands behind the mount.
fn unmanaged_storage(inputs: &Inputs<'_>, mount: VolumeMount<'_>) -> Option<&'static str> {
    let mut kind = volume_kind(inputs, mount);
    if let VolumeKind::Pvc(name) = kind {
        let namespace = inputs.container.pod.namespace();
        let pvc = inputs
            .context
            .object(&Resource::PVCS, namespace, name)
            .found()?;
        let volume = inputs
            .context
            .object(&Resource::VOLUMES, None, Pvc(pvc).volume_name());
        kind = Volume::of_persistent_volume(volume.found()?).kind();
    }
    match kind {
        VolumeKind::Unmanaged(storage) => Some(storage),
        _ => None,
    }
}

fn foreign_volume(inputs: &Inputs<'_>, mount: VolumeMount<'_>) -> Explanation {
    let security = inputs.container.security();
    let id = security
        .user()
        .map_or_else(|| "UID".into(), |user| user.to_string());
    let command = crate::text::shell_words(["chown", "-R", &id, mount.path()]);
    let chown = format!(
        "Add an init container with runAsUser: 0 that mounts volume {} and runs `{command}`{}.",
        mount.volume(),
        if security.user().is_none() {
            ", with the id of the image's user"
        } else {
            ""
        }
    );

    let fix = match (unmanaged_storage(inputs, mount), security.fs_group()) {
        (Some(storage), _) => format!("{chown} fsGroup has no effect on {storage} storage."),
        (None, Some(_)) => format!("fsGroup is set, and this storage does not obey it. {chown}"),
        (None, None) => format!(
            "Set fsGroup in the pod's securityContext, to a number such as {}.",
            security.user().unwrap_or(1000)
        ),
    };
    let remark = format!(
        "{} is volume {}, which {} may not write to.",
        mount.path(),
        mount.volume(),
        user(inputs)
    );
    Explanation::new(Support::Spec, fix).remark(remark)
}

/// A database wants a folder that is empty, its own and closed to others. The top of a volume is none of these.
pub(super) fn needs_own_folder(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let path = subject(inputs, record)?;
    let mount = inputs.container.written().mount_holding(&path)?;
    if volume_kind(inputs, mount) == VolumeKind::Config {
        let fix = format!(
            "Set defaultMode: 0640 on volume {}, with an fsGroup in the pod's securityContext.",
            mount.volume()
        );
        let mode = Volume::behind(Pod(inputs.container.pod), mount)?.file_mode();
        return (mode & 0o007 != 0).then(|| Explanation::new(Support::Confirmed, fix));
    }
    if path != mount.path().trim_end_matches('/') {
        return None;
    }

    let place = match inputs.where_is(&path) {
        Some(place) => format!("in {place}"),
        None if path.contains("postgres") => "with the variable PGDATA".to_owned(),
        None => "in its settings".to_owned(),
    };
    let fix =
        format!("Have it make a folder of its own there, such as {path}/data. Set that {place}.");
    let remark = format!(
        "{path} is the top of volume {}, which belongs to root.",
        mount.volume()
    );
    Some(Explanation::new(Support::Confirmed, fix).remark(remark))
}

pub(super) fn needs_root(inputs: &Inputs<'_>, record: &Record) -> Option<Explanation> {
    let security = inputs.container.security();
    let mut dropped = vec!["CHOWN", "SETUID", "SETGID", "FOWNER", "DAC_OVERRIDE"];
    dropped.retain(|capability| security.drops(capability));
    if !dropped.is_empty() && !security.is_known_not_to_be_root() {
        let fix = format!(
            "Its securityContext drops capabilities that it needs. Set runAsUser to the program's own user or, if it starts as root, add {}.",
            crate::text::list(dropped, 5)
        );
        return Some(Explanation::new(Support::Spec, fix));
    }

    needs_own_folder(inputs, record).or_else(|| {
        let fix = format!(
            "Only root may do that, and it runs as {}. Use an image that is built to run without root, or set runAsUser: 0.",
            user(inputs)
        );
        Some(Explanation::new(Support::Spec, fix))
    })
}

pub(super) fn refuses_root(inputs: &Inputs<'_>) -> Explanation {
    let fix = match inputs.container.security().user() {
        Some(0) => {
            "Remove runAsUser: 0 from its securityContext, or set it to the program's own user."
        }
        _ => "Set runAsUser in its securityContext to the program's own user.",
    };
    Explanation::new(Support::Confirmed, fix)
}

/// An added capability takes effect only for root, since Kubernetes sets no ambient ones.
pub(super) fn privileged_port(inputs: &Inputs<'_>, sign: &Sign) -> Explanation {
    let security = inputs.container.security();
    if security.user() == Some(0) && security.drops("NET_BIND_SERVICE") {
        let fix = "Its securityContext drops the capability that ports below 1024 need. Add NET_BIND_SERVICE.";
        return Explanation::new(Support::Confirmed, fix);
    }

    let place = sign.get("port").map(|port| inputs.in_place_of(port));
    let fix = format!(
        "Use a port from 1024 up, such as 8080,{} and in its probes and its Service's targetPort. \
         Or set the sysctl net.ipv4.ip_unprivileged_port_start to \"0\" in the pod's securityContext.",
        place
            .filter(|place| !place.is_empty())
            .unwrap_or_else(|| " in its settings".into())
    );
    let mut remark = format!("Ports below 1024 are closed to {}.", user(inputs));
    if security.adds("NET_BIND_SERVICE") {
        remark += " The capability NET_BIND_SERVICE that it is given helps only root.";
    }
    Explanation::new(Support::Confirmed, fix).remark(remark)
}

pub(super) fn port_in_use(inputs: &Inputs<'_>, sign: &Sign) -> Explanation {
    let port = sign.get("port").unwrap_or_default();
    let place = inputs.in_place_of(port);
    let mut others = inputs.container.neighbours();
    others.retain(|other| !other.is_init);
    others.sort_by_key(|other| {
        let declares = other
            .declared_ports()
            .iter()
            .any(|own| own.to_string() == port);
        !declares && Inputs::of(inputs.context, other).places_of(port).is_empty()
    });

    if Pod(inputs.container.pod).uses_host_network() {
        let fix = format!(
            "With hostNetwork it shares the node's ports. Choose another{place}, or remove hostNetwork."
        );
        return Explanation::new(Support::Spec, fix);
    }
    match others.first() {
        Some(other) => {
            let fix = shared_setting(inputs, other, port).unwrap_or_else(|| {
                format!(
                    "It shares the pod's ports with container {}. Give one of the two another port{place}.",
                    other.name()
                )
            });
            Explanation::new(Support::Spec, fix)
        }
        None => {
            let fix = format!(
                "It is alone in its pod, so it opens that port twice. Remove one of the two{place}."
            );
            Explanation::new(Support::Spec, fix)
        }
    }
}

/// Two containers take their port from one key, so changing that key would move both.
fn shared_setting<'i>(inputs: &Inputs<'i>, other: &Container<'i>, port: &str) -> Option<String> {
    let Setting::Variable(own) = *inputs.places_of(port).first()? else {
        return None;
    };
    let theirs = Inputs::of(inputs.context, other);
    if own.source == Source::Spec || theirs.variable(&own.name)?.source != own.source {
        return None;
    }

    // Either may lose the race. The one to move is the one that declares another port.
    let declaring = [&inputs.container, other]
        .into_iter()
        .find_map(|container| {
            let declared = container.declared_ports();
            let is_meant = declared.iter().any(|number| number.to_string() == port);
            let first = *declared.first()?;
            (!is_meant).then_some((container.name(), first))
        });
    let change = match declaring {
        Some((name, number)) => {
            format!("\"{number}\" in the env of container {name}, which declares that port")
        }
        None => "another port in the env of one of them".to_owned(),
    };
    Some(format!(
        "Containers {} and {} share the pod's ports, and both take {port} from {}. Set {} to {change}.",
        inputs.container.name(),
        other.name(),
        inputs.describe(Setting::Variable(own)),
        own.name
    ))
}
