//! All that a container is given (its command, its variables and its mounted files) and where each was written.

use super::container::Container;
use super::missing::resource_of;
use crate::cluster::Resource;
use crate::diagnose::cause::summary;
use crate::diagnose::context::RuleContext;
use crate::diagnose::log::mention;
use crate::k8s::runtime::{ConfigData, KeyRef, Volume, service_variables};
use crate::k8s::{EnvVar, Pod, Service, VolumeMount};
use crate::manifest::{Json, ObjectKey};

const MOST_MOUNTS: usize = 16;
const MOST_KEYS: usize = 300;

pub(super) struct Variable {
    pub name: String,
    /// `None` if it could not be read, or only the node knows it.
    pub value: Option<String>,
    pub source: Source,
}

#[derive(PartialEq)]
pub(super) enum Source {
    /// The container's own `env`.
    Spec,
    /// A key of a ConfigMap or Secret.
    Key { holder: ObjectKey, key: String },
    /// Kubernetes sets it because of the Service of this name.
    ServiceLink(String),
}

impl Variable {
    pub fn is_service_link(&self) -> bool {
        matches!(self.source, Source::ServiceLink(_))
    }

    pub fn is_secret(&self) -> bool {
        matches!(&self.source, Source::Key { holder, .. } if holder.kind == "Secret")
    }

    pub fn text(&self) -> &str {
        self.value.as_deref().unwrap_or_default()
    }
}

/// A key of a ConfigMap or Secret, as a file in the container.
pub(super) struct File {
    pub path: String,
    pub holder: ObjectKey,
    pub key: String,
    /// Empty if it is not text.
    pub text: String,
    /// Its permission bits. It belongs to root.
    pub mode: i64,
}

impl File {
    pub fn name(&self) -> &str {
        base_name(&self.path)
    }

    /// Counted from 1.
    pub fn line(&self, number: usize) -> Option<&str> {
        self.text.lines().nth(number.checked_sub(1)?)
    }

    /// The numbers of the lines that hold this word, comments aside.
    pub fn lines_with(&self, word: &str) -> Vec<usize> {
        let numbered = self.text.lines().zip(1..);
        numbered
            .filter(|(line, _)| {
                !line.trim_start().starts_with('#') && mention::has_word(line, word)
            })
            .map(|(_, number)| number)
            .collect()
    }

    pub fn is_secret(&self) -> bool {
        self.holder.kind == "Secret"
    }
}

pub(super) fn base_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// One place where a user tells a container something.
#[derive(Clone, Copy)]
pub(super) enum Setting<'i> {
    Variable(&'i Variable),
    CommandLine,
    Line(&'i File, usize),
}

/// A container with what it is given, as far as that could be read.
pub(super) struct Inputs<'i> {
    pub context: &'i RuleContext<'i>,
    pub container: Container<'i>,
    /// Those that the user wrote come first.
    pub variables: Vec<Variable>,
    pub files: Vec<File>,
}

impl<'i> Inputs<'i> {
    pub fn of(context: &'i RuleContext<'i>, container: &Container<'i>) -> Self {
        let mut inputs = Self {
            context,
            container: *container,
            variables: Vec::new(),
            files: Vec::new(),
        };
        inputs.read_variables();
        for mount in container.written().volume_mounts().take(MOST_MOUNTS) {
            inputs.read_files(mount);
        }
        inputs
    }

    fn holder(&self, kind: &str, name: &str) -> Option<ConfigData<'i>> {
        let resource = resource_of(kind);
        let namespace = self.container.pod.namespace();
        let lookup = self.context.object(&resource, namespace, name);
        lookup.found().map(ConfigData)
    }

    /// From the strongest source to the weakest, since the first of a name is kept.
    fn read_variables(&mut self) {
        let written = self.container.written();
        let own: Vec<EnvVar<'_>> = written.env().collect();
        for variable in own.into_iter().rev() {
            match variable.key_ref() {
                Some(reference) => self.add_key(variable.name(), reference),
                None if variable.value_from().is_null() => {
                    let value = variable.value().unwrap_or_default().to_owned();
                    self.add(variable.name(), Some(value), Source::Spec);
                }
                None => self.add(variable.name(), None, Source::Spec),
            }
        }
        self.variables.reverse();

        let sources: Vec<_> = written.env_sources().collect();
        for source in sources.into_iter().rev() {
            let holder = self.holder(source.kind, source.name);
            for key in holder
                .into_iter()
                .flat_map(ConfigData::keys)
                .take(MOST_KEYS)
            {
                let reference = KeyRef {
                    kind: source.kind,
                    name: source.name,
                    key,
                };
                self.add_key(&format!("{}{key}", source.prefix), reference);
            }
        }

        if Pod(self.container.pod).has_service_links() {
            self.add_service_links();
        }
    }

    fn add_service_links(&mut self) {
        let namespace = self.container.pod.namespace();
        let services = self.context.all(&Resource::SERVICES, namespace);
        for service in services.into_iter().take(MOST_KEYS) {
            for (name, value) in service_variables(Service(service)) {
                let source = Source::ServiceLink(service.name().to_owned());
                self.add(&name, Some(value), source);
            }
        }
    }

    fn add_key(&mut self, name: &str, reference: KeyRef<'_>) {
        let Some(holder) = self.holder(reference.kind, reference.name) else {
            return self.add(name, None, Source::Spec);
        };
        let source = Source::Key {
            holder: ObjectKey::of(holder.0),
            key: reference.key.to_owned(),
        };
        self.add(name, holder.value(reference.key), source);
    }

    fn add(&mut self, name: &str, value: Option<String>, source: Source) {
        if self.variable(name).is_none() {
            self.variables.push(Variable {
                name: name.to_owned(),
                value,
                source,
            });
        }
    }

    fn read_files(&mut self, mount: VolumeMount<'_>) {
        // Every pod has this one, and nobody writes it.
        if mount.volume().starts_with("kube-api-access") {
            return;
        }
        for file in self.volume_files(mount) {
            if let Some(path) = mounted_path(mount, &file.path) {
                self.files.push(File { path, ..file });
            }
        }
    }

    /// All that the volume behind a mount holds, whatever the `subPath`. Paths are from the volume's top.
    pub fn volume_files(&self, mount: VolumeMount<'_>) -> Vec<File> {
        let Some(volume) = Volume::behind(Pod(self.container.pod), mount) else {
            return Vec::new();
        };
        let mut files = Vec::new();
        for source in volume.file_sources() {
            let Some(holder) = self.holder(source.kind, source.name) else {
                continue;
            };
            for key in holder.keys().take(MOST_KEYS) {
                files.extend(source.path_of(key).map(|path| File {
                    path,
                    holder: ObjectKey::of(holder.0),
                    key: key.to_owned(),
                    text: holder.value(key).unwrap_or_default(),
                    mode: source.mode_of(key).unwrap_or(volume.file_mode()),
                }));
            }
        }
        files
    }

    /// Whether all that is in this volume comes from ConfigMaps and Secrets that could be read.
    pub fn knows_every_file(&self, mount: VolumeMount<'_>) -> bool {
        Volume::behind(Pod(self.container.pod), mount).is_some_and(|volume| {
            let mut sources = volume.file_sources().into_iter();
            !volume.has_generated_files()
                && sources.all(|source| self.holder(source.kind, source.name).is_some())
        })
    }

    pub fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.name == name)
    }

    /// Without those that Kubernetes adds.
    pub fn own_variables(&self) -> impl Iterator<Item = &Variable> {
        let all = self.variables.iter();
        all.filter(|variable| !variable.is_service_link())
    }

    pub fn file_at(&self, path: &str) -> Option<&File> {
        self.files.iter().find(|file| file.path == path)
    }

    /// Every place where this stands as a word of its own.
    pub fn places_of(&self, word: &str) -> Vec<Setting<'_>> {
        let variables = self.own_variables();
        let mut places: Vec<Setting<'_>> = variables
            .filter(|variable| mention::has_word(variable.text(), word))
            .map(Setting::Variable)
            .collect();
        if mention::has_word(&self.container.command_line().join(" "), word) {
            places.push(Setting::CommandLine);
        }
        for file in &self.files {
            let numbers = file.lines_with(word).into_iter();
            places.extend(numbers.map(|number| Setting::Line(file, number)));
        }
        places
    }

    /// Where this word is set, in words. `None` if nowhere in the pod's spec.
    pub fn where_is(&self, word: &str) -> Option<String> {
        Some(self.describe(*self.places_of(word).first()?))
    }

    /// ` in variable DB_HOST of container api`, or nothing.
    pub fn in_place_of(&self, word: &str) -> String {
        let place = self.where_is(word);
        place.map_or_else(String::new, |place| format!(" in {place}"))
    }

    /// The place as the user would look for it. It never holds a value.
    pub fn describe(&self, setting: Setting<'_>) -> String {
        let own = self.container.name();
        match setting {
            Setting::CommandLine if self.container.written().args().next().is_some() => {
                format!("the args of container {own}")
            }
            Setting::CommandLine => format!("the command of container {own}"),
            Setting::Variable(Variable { name, source, .. }) => match source {
                Source::Key { holder, key } if key == name => {
                    format!("key {key} of {}", self.context.placed(holder))
                }
                Source::Key { holder, key } => {
                    let holder = self.context.placed(holder);
                    format!("key {key} of {holder}, which sets {name}")
                }
                _ => format!("variable {name} of container {own}"),
            },
            Setting::Line(file, number) => {
                let text = file.line(number).unwrap_or_default();
                let origin = self
                    .context
                    .line_origin(&file.holder, &file.key, number, text);
                let origin = origin.map_or_else(String::new, |origin| format!(" ({origin})"));
                format!("line {number} of {} in {}{origin}", file.key, file.holder)
            }
        }
    }
}

/// `Line 4 of default.conf: gzip_type text/css;`. A Secret's lines are never quoted.
pub(super) fn quote_line(file: &File, number: usize) -> Option<String> {
    if file.is_secret() {
        return None;
    }
    let text = summary(file.line(number)?);
    Some(format!("Line {number} of {}: {text}", file.key))
}

/// Where a file of the volume appears in the container. `None` if a `subPath` leaves it out.
fn mounted_path(mount: VolumeMount<'_>, in_volume: &str) -> Option<String> {
    let root = mount.path().trim_end_matches('/');
    match mount.sub_path() {
        "" => Some(format!("{root}/{in_volume}")),
        sub_path if sub_path == in_volume => Some(root.to_owned()),
        sub_path => {
            let rest = in_volume.strip_prefix(sub_path)?.strip_prefix('/')?;
            Some(format!("{root}/{rest}"))
        }
    }
}
