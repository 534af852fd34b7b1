//! What is done to every stack, whatever its source.

use serde_json::Value;

use super::loader::{Call, Defaults, Loader, Target};
use super::request::Request;
use super::values::Reuse;
use super::{duplicates, pull_secret};
use crate::failure::Result;
use crate::image::{self, ImageRules};
use crate::manifest::{Json, Object};
use crate::source::file;
use crate::stack::{Reading, Stack};

/// Recorded beside a source's own values, whose names cannot hold a slash.
pub(super) const REGISTRY_KEY: &str = "hubwright/imageRegistry";
const CREDENTIALS_KEY: &str = "hubwright/pullCredentials";

/// Names an install whose one component has the same name, as for a chart or plain manifests.
pub(super) async fn identify_single(
    loader: &mut Loader<'_>,
    call: &Call,
    defaults: Defaults<'_>,
) -> Result<Target> {
    let target = loader.identify(call, defaults).await?;
    choose_registry(loader, &target)?;
    loader.check_choice(&[&target.id.name])?;
    Ok(target)
}

/// Settles where images come from. It is called for the install that was asked for, before those that it uses.
pub(super) fn choose_registry(loader: &mut Loader<'_>, target: &Target) -> Result<()> {
    let request = loader.request;
    let flags = [
        (REGISTRY_KEY, request.image_registry.clone()),
        (CREDENTIALS_KEY, pull_secret_data(request)?),
    ];
    for (key, given) in flags {
        if let Some(value) = given
            .map(Value::from)
            .or_else(|| recalled(loader, target, key))
        {
            loader.pull_from.insert(key.to_owned(), value);
        }
    }
    Ok(())
}

pub(super) fn pull_secret_data(request: &Request) -> Result<Option<String>> {
    match &request.pull_credentials {
        Some(path) => {
            image::pull_secret_data(&path.to_string_lossy(), &file::read(path)?).map(Some)
        }
        None => Ok(request.pull_secret_data.clone()),
    }
}

fn recalled(loader: &Loader<'_>, target: &Target, key: &str) -> Option<Value> {
    if loader.request.reuse == Reuse::Nothing {
        return None;
    }
    target.recorded_values().get(key).cloned()
}

pub(super) fn finish(
    loader: &mut Loader<'_>,
    mut stack: Stack,
    target: &Target,
    rules: &ImageRules,
) -> Stack {
    for component in &mut stack.components {
        let checks = component
            .objects
            .extract_if(.., |object| is_vendor_check(object));
        stack.vendor_checks.extend(checks);
    }
    stack.findings.append(&mut loader.reader.findings);
    note_reading(loader, &mut stack.reading);
    duplicates::collapse(&mut stack);
    move_images(loader, &mut stack, target, rules);
    stack
}

fn is_vendor_check(object: &Object) -> bool {
    matches!(
        object.value.group(),
        "troubleshoot.sh" | "troubleshoot.replicated.com"
    )
}

pub(super) fn note_reading(loader: &mut Loader<'_>, reading: &mut Reading) {
    if !reading.provenance.used {
        *reading = Reading {
            generated: std::mem::take(&mut reading.generated),
            secret_values: std::mem::take(&mut reading.secret_values),
            ..loader.reading.clone()
        };
    }
    for file in std::mem::take(&mut loader.reader.reading) {
        if file.is_empty {
            reading.empty_files.push(file.path);
        } else {
            reading.saw_file(&file.path);
        }
    }
}

fn move_images(loader: &mut Loader<'_>, stack: &mut Stack, target: &Target, rules: &ImageRules) {
    for key in [REGISTRY_KEY, CREDENTIALS_KEY] {
        let chosen = loader.pull_from.get(key).cloned();
        if let Some(value) = chosen.or_else(|| recalled(loader, target, key)) {
            stack.values.insert(key.to_owned(), value);
        }
    }

    let registry = stack.values.get(REGISTRY_KEY).and_then(Value::as_str);
    for component in &mut stack.components {
        for object in &mut component.objects {
            image::rewrite(&mut object.value, rules, registry, &mut loader.images);
        }
    }

    stack.images.clone_from(&loader.images);
    for hook in stack.hooks.iter_mut().flat_map(|chart| &mut chart.hooks) {
        // Those that this run needs are among the components, and have been listed.
        image::rewrite(&mut hook.object, rules, registry, &mut loader.later_images);
    }

    if let Some(Value::String(credentials)) = stack.values.get(CREDENTIALS_KEY).cloned() {
        loader.env.conceal(&credentials);
        pull_secret::add(stack, &credentials);
    }
}
