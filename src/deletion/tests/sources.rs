//! Whether absence from the source means that an object is unwanted.

use super::*;
use crate::deletion::source::{is_same_stack, partly_read, refuse_other_stack};
use crate::manifest::Object;
use crate::release::Record;
use crate::stack::{Provenance, Reading, SourceForm};

fn record_of(objects: &[Value], provenance: Option<Provenance>) -> Record {
    Record {
        id: install(),
        source: "/mail/app.yaml".into(),
        objects: objects.iter().map(entry_for).collect(),
        provenance,
        ..Record::default()
    }
}

fn read_from(location: Option<&str>) -> Reading {
    let mut reading = Reading {
        name_was_guessed: true,
        ..Reading::default()
    };
    reading.provenance.location = location.map(str::to_owned);
    reading
}

fn in_form(form: SourceForm) -> Reading {
    let mut reading = Reading::default();
    reading.provenance.form = form;
    reading
}

fn manifest(kind_and_name: &str, fields: &str) -> Object {
    Object::generated(theirs(kind_and_name, fields), "a test")
}

#[test]
fn a_name_or_a_location_shows_the_same_stack() {
    let (mail, wiki) = (
        read_from(Some("/mail/app.yaml")),
        read_from(Some("/wiki/app.yaml")),
    );
    let pipe = read_from(None);
    let named = Reading::default();
    for (earlier, reading, is_same) in [
        (Some(&mail), &mail, true),
        (Some(&mail), &wiki, false),
        (Some(&mail), &named, true),
        (Some(&mail), &pipe, false),
        (Some(&pipe), &pipe, false),
        (None, &mail, true),
        (None, &wiki, false),
    ] {
        let record = record_of(&[], earlier.map(|earlier| earlier.provenance.clone()));
        assert_eq!(
            is_same_stack(&record, reading, &[]),
            is_same,
            "{earlier:?} {reading:?}"
        );
    }
}

#[test]
fn so_does_an_object_in_common_unless_it_is_a_namespace() {
    let recorded = [
        "Namespace/shop",
        "ConfigMap/mail",
        "PersistentVolumeClaim/data-db-0",
        "Secret/data-web-0",
    ];
    let record = record_of(&recorded.map(|name| ours(name, "")), None);
    let templates = "spec: {volumeClaimTemplates: [{metadata: {name: data}}]}";
    for (object, is_same) in [
        (manifest("ConfigMap/mail", ""), true),
        (
            manifest("ConfigMap/mail", "metadata: {namespace: elsewhere}"),
            false,
        ),
        (manifest("Namespace/shop", ""), false),
        (manifest("StatefulSet/db", templates), true),
        (manifest("StatefulSet/web", templates), false),
        (
            manifest(
                "StatefulSet/db",
                &format!("{templates}, metadata: {{namespace: elsewhere}}"),
            ),
            false,
        ),
    ] {
        assert_eq!(
            is_same_stack(&record, &read_from(None), &[&object]),
            is_same,
            "{}",
            object.value
        );
    }
}

#[test]
fn another_stack_is_refused_with_a_name_to_give_while_anything_is_at_stake() {
    let (record, pipe) = (record_of(&[], None), read_from(None));
    let mail = [candidate(ours("ConfigMap/mail", ""))];
    for (first, suggested) in [
        ("ConfigMap/wiki", "--name wiki."),
        ("ConfigMap/app", "--name app-2."),
        ("ConfigMap/wiki.conf", "--name app-2."),
        ("Namespace/wiki", "--name app-2."),
    ] {
        let refusal = refuse_other_stack(&record, &pipe, &[&manifest(first, "")], &mail);
        assert!(refusal.unwrap().fix.unwrap().contains(suggested), "{first}");
    }

    let taken = annotated(theirs("ConfigMap/mail", ""), marks::OWNER, "shop/other");
    let nothing_at_stake = [candidate(taken), candidate(ours("Namespace/shop", ""))];
    assert_eq!(
        refuse_other_stack(&record, &pipe, &[], &nothing_at_stake),
        None
    );
}

#[test]
fn a_file_counts_as_emptied_only_if_it_had_content() {
    let reading = |full: &[&str], empty: &[&str]| {
        let mut reading = Reading::default();
        for path in full {
            reading.saw_file(path);
        }
        reading.empty_files = empty.iter().map(|path| (*path).to_owned()).collect();
        reading
    };
    let earlier = reading(&["web/all.yaml", "db/all.yaml"], &[]).provenance;
    for (earlier, now, gap) in [
        (
            Some(&earlier),
            reading(&["web/all.yaml"], &["db/all.yaml"]),
            Some("db/all.yaml is now empty"),
        ),
        (Some(&earlier), reading(&["web/all.yaml"], &[]), None),
        (
            Some(&earlier),
            reading(&["web/all.yaml"], &["todo.yaml"]),
            None,
        ),
        (
            None,
            reading(&[], &["todo.yaml"]),
            Some("todo.yaml is now empty"),
        ),
    ] {
        let record = record_of(&[], earlier.cloned());
        assert_eq!(partly_read(&record, &now).as_deref(), gap);
    }
}

#[test]
fn a_dropped_flag_or_a_narrowed_run_reads_only_a_part() {
    let recursive = |recursive| {
        Some(Provenance {
            recursive,
            ..Provenance::default()
        })
    };
    let skipping = Reading {
        skipped_subfolders: true,
        ..Reading::default()
    };
    let narrowed = Reading {
        narrowed: true,
        ..Reading::default()
    };
    for (earlier, now, is_partial) in [
        (recursive(true), &skipping, true),
        (None, &skipping, true),
        (recursive(false), &skipping, false),
        (recursive(true), &Reading::default(), false),
        (recursive(false), &narrowed, true),
    ] {
        let record = record_of(&[], earlier);
        assert_eq!(
            partly_read(&record, now).is_some(),
            is_partial,
            "{record:?} {now:?}"
        );
    }
}

#[test]
fn a_source_that_has_lost_its_form_is_read_only_in_part() {
    use SourceForm::{Bundle, Chart, Kustomization, Manifests};
    for (was, is, gap) in [
        (Bundle, Manifests, Some("the source is no longer a bundle")),
        (Bundle, Chart, Some("the source is no longer a bundle")),
        (Chart, Manifests, Some("the source is no longer a chart")),
        (
            Kustomization,
            Manifests,
            Some("the source is no longer a kustomization"),
        ),
        (Bundle, Bundle, None),
        (Chart, Chart, None),
        (Manifests, Bundle, None),
    ] {
        let record = record_of(&[], Some(in_form(was).provenance));
        assert_eq!(partly_read(&record, &in_form(is)).as_deref(), gap);
    }
}

#[test]
fn an_early_record_is_a_bundles_if_it_has_a_version_or_named_components() {
    for (version, component, orphaned, was_bundle) in [
        (None, "app", false, false),
        (None, "app/pre-install", false, false),
        (None, "", true, false),
        (None, "db", false, true),
        (Some("1.0"), "app", false, true),
    ] {
        let mut record = record_of(&[ours("ConfigMap/a", "")], None);
        record.version = version.map(str::to_owned);
        record.objects[0].component = component.into();
        record.objects[0].orphaned = orphaned;
        assert_eq!(
            partly_read(&record, &Reading::default()).is_some(),
            was_bundle,
            "{component}"
        );
    }
}
