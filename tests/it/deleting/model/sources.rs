//! A folder of manifests, as it is edited.

use std::collections::{BTreeMap, BTreeSet};

use super::history::{Edit, FILES, Install, OBJECTS, PINNED};
use super::site::{Key, Site, manifest};
use crate::support::*;

pub struct Source {
    /// Its last part is always `app`.
    pub folder: String,
    files: Vec<File>,
}

struct File {
    name: String,
    /// Each object with the stamp of its last edit.
    objects: BTreeMap<usize, usize>,
    is_emptied: bool,
}

/// What an install command finds in a source.
#[derive(Clone, Default)]
pub struct Reading {
    pub folder: String,
    pub wanted: BTreeMap<Key, Wanted>,
    pub empty_files: BTreeSet<String>,
    pub skips_subfolder: bool,
}

#[derive(Clone, PartialEq)]
pub struct Wanted {
    pub stamp: String,
    pub file: String,
}

impl Source {
    pub fn new(number: usize, places: &[Option<usize>]) -> Self {
        let files = (0..FILES).map(|file| {
            let objects = (0..places.len()).filter(|object| places[*object] == Some(file));
            let subfolder = if file + 1 == FILES { "sub/" } else { "" };
            File {
                name: format!("{subfolder}file{file}"),
                objects: objects.map(|object| (object, number)).collect(),
                is_emptied: false,
            }
        });
        Self {
            folder: format!("product{number}/app"),
            files: files.collect(),
        }
    }

    pub fn edit(&mut self, edit: Edit, stamp: usize) {
        match edit {
            Edit::Put { object, file } => {
                self.edit(Edit::Remove { object }, stamp);
                self.files[file].objects.insert(object, stamp);
            }
            Edit::Remove { object } => {
                for file in &mut self.files {
                    file.objects.remove(&object);
                }
            }
            Edit::RemoveFile(file) => self.files[file].objects.clear(),
            Edit::EmptyFile(file) => self.files[file].is_emptied = true,
            Edit::RestoreFiles => {
                for file in &mut self.files {
                    file.is_emptied = false;
                }
            }
            Edit::RenameFile(file) => self.files[file].name.push('x'),
            Edit::MoveFolder => self.folder.insert_str(0, "moved-"),
        }
    }

    /// Writes the folder as it is now.
    pub fn save(&self, site: &Site) {
        let folder = site.shell.home().join(&self.folder);
        if folder.exists() {
            std::fs::remove_dir_all(&folder).unwrap();
        }
        std::fs::create_dir_all(folder).unwrap();

        for file in self.existing_files() {
            let mut text = String::new();
            for (object, stamp) in file.objects.iter().filter(|_| !file.is_emptied) {
                let mut manifest = manifest(*object);
                manifest["metadata"]["annotations"] = json!({"stamp": stamp.to_string()});
                if *object == PINNED {
                    manifest["metadata"]["namespace"] = json!(site.namespaces[0]);
                }
                text += &document(&manifest);
            }
            let path = format!("{}/{}.yaml", self.folder, file.name);
            site.shell.write(&path, text);
        }
    }

    pub fn read(&self, install: Install, namespace: usize) -> Reading {
        let mut reading = Reading {
            folder: self.folder.clone(),
            ..Reading::default()
        };
        for file in self.existing_files() {
            if is_in_subfolder(&file.name) && !install.recursive {
                reading.skips_subfolder = true;
            } else if file.is_emptied {
                reading.empty_files.insert(file.name.clone());
            } else {
                for (object, stamp) in &file.objects {
                    let namespace = if *object == PINNED { 0 } else { namespace };
                    let wanted = Wanted {
                        stamp: stamp.to_string(),
                        file: file.name.clone(),
                    };
                    let key = Key::new(namespace, OBJECTS[*object]);
                    reading.wanted.insert(key, wanted);
                }
            }
        }
        reading
    }

    fn existing_files(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| !file.objects.is_empty())
    }
}

impl Reading {
    pub fn is_surely_whole(&self) -> bool {
        self.empty_files.is_empty() && !self.skips_subfolder
    }

    /// Whether what this file held is missing by accident.
    pub fn has_missed(&self, file: &str) -> bool {
        self.empty_files.contains(file) || (self.skips_subfolder && is_in_subfolder(file))
    }
}

fn is_in_subfolder(file: &str) -> bool {
    file.contains('/')
}
