use serde_json::{Value, json};

use crate::k8s::readiness::{self, Readiness};

fn judge(spec: &str, status: &str) -> Readiness {
    readiness::of(&json!({
        "apiVersion": "example.org/v1",
        "kind": "Store",
        "metadata": {"name": "main", "generation": 2},
        "spec": serde_yaml::from_str::<Value>(spec).unwrap(),
        "status": serde_yaml::from_str::<Value>(status).unwrap(),
    }))
}

/// A status from conditions written as `Ready=True Synced=False/ApplyError`.
fn conditions(line: &str) -> String {
    let mut all = Vec::new();
    for word in line.split(' ') {
        let parts: Vec<&str> = word.split(['=', '/']).collect();
        all.push(json!({"type": parts[0], "status": parts[1], "reason": parts.get(2)}));
    }
    json!({"conditions": all}).to_string()
}

fn waits(reason: &str) -> Readiness {
    Readiness::Progressing(reason.into())
}

fn is_unverified(readiness: &Readiness) -> bool {
    matches!(readiness, Readiness::Unverified(_))
}

#[test]
fn a_condition_that_says_failed_or_busy_keeps_us_waiting() {
    for (line, reason) in [
        ("UploadFailed=True", "UploadFailed is True"),
        ("Ready=True DNSDegraded=True", "DNSDegraded is True"),
        ("Ready=True Synced=False", "Synced is False"),
        ("Ready=True Accepted=False", "Accepted is False"),
        ("Ready=True Reconciling=True", "Reconciling is True"),
        (
            "Available=True Progressing=False/DeadlineExceeded",
            "Progressing is False (DeadlineExceeded)",
        ),
        ("Ready=False SpecInvalid=True", "SpecInvalid is True"),
        ("DisksProvisioned=False", "DisksProvisioned is False"),
        ("Upload=False/BucketError", "Upload is False (BucketError)"),
        ("Accepted=Unknown", "Accepted is Unknown"),
        ("Ready=Unknown Reconciling=True", "Ready is Unknown"),
        ("Ready=Pending", "Ready is Pending"),
        ("NotReady=True", "NotReady is True"),
        ("ResizeInProgress=True", "ResizeInProgress is True"),
    ] {
        assert_eq!(judge("{}", &conditions(line)), waits(reason));
    }
}

#[test]
fn a_side_matter_does_not_hold_up_an_object_that_is_ready() {
    for line in [
        "Ready=True Degraded=False/NoError",
        "Ready=True BackupSucceeded=False/BackupFailed",
        "Ready=True FailureDomainsReady=True",
        "Ready=True NoErrors=True",
        "Ready=True Synced=Unknown",
        "Ready=True FailoverEnabled=True",
        "Ready=True Reconciling=True/Succeeded",
        "Available=True Progressing=True",
    ] {
        assert_eq!(judge("{}", &conditions(line)), Readiness::Ready, "{line}");
    }

    let ready = "{type: Ready, status: 'True'}";
    for status in [
        format!("{{conditions: [{ready}], backupStatus: Failed, error: an old one}}"),
        format!("{{conditions: [{ready}], members: [{{state: Failed}}]}}"),
        format!(
            "{{conditions: [{ready}, {{type: Failed, status: 'True', observedGeneration: 1}}]}}"
        ),
        format!("{{conditions: [{ready}], replicas: 0, readyReplicas: 0}}"),
    ] {
        assert_eq!(
            judge("{replicas: 3}", &status),
            Readiness::Ready,
            "{status}"
        );
    }
}

#[test]
fn a_field_that_says_failed_or_busy_keeps_us_waiting() {
    for (status, reason) in [
        (
            "{phase: Failed, message: no bucket}",
            "status.phase is Failed: no bucket",
        ),
        ("{state: CONFIG_ERROR}", "status.state is CONFIG_ERROR"),
        ("{status: in progress}", "status.status is in progress"),
        (
            "{clusterState: NotReady}",
            "status.clusterState is NotReady",
        ),
        (
            "{phase: WaitingForReady}",
            "status.phase is WaitingForReady",
        ),
        ("{phase: Running, health: red}", "status.health is red"),
        (
            "{phase: Upgrading, conditions: [{type: Ready, status: 'True'}]}",
            "status.phase is Upgrading",
        ),
        ("{ready: false}", "status.ready is false"),
        (
            "{failureMessage: no quota}",
            "status.failureMessage is set: no quota",
        ),
        (
            "{zones: {east: {state: Rejected}}}",
            "status.zones.east.state is Rejected",
        ),
        (
            "{parents: [{}, {conditions: [{type: Accepted, status: 'False'}]}]}",
            "in status.parents[1], Accepted is False",
        ),
        (
            "{parts: [{conditions: [{type: Synced, status: 'True'}, {type: Installed, status: 'False'}]}]}",
            "in status.parts[0], Installed is False",
        ),
        (
            "{conditions: [{type: Synced, status: 'True', observedGeneration: 1}]}",
            "its controller has not seen the change yet",
        ),
    ] {
        assert_eq!(judge("{}", status), waits(reason));
    }
}

#[test]
fn too_few_ready_replicas_keep_us_waiting() {
    for (spec, status, reason) in [
        ("{replicas: 3}", "{readyReplicas: 1}", "1/3 replicas ready"),
        (
            "{replicas: 3}",
            "{replicas: 1, readyReplicas: 1}",
            "1/3 replicas ready",
        ),
        (
            "{}",
            "{replicas: 2, availableReplicas: 0}",
            "0/2 replicas ready",
        ),
        (
            "{replicas: 2}",
            "{unavailableReplicas: 2}",
            "0/2 replicas ready",
        ),
    ] {
        assert_eq!(judge(spec, status), waits(reason));
    }
}

#[test]
fn good_sounding_words_prove_nothing() {
    for status in [
        "{phase: Running}",
        "{state: Ready, ready: true}",
        "{phase: ProvisioningSucceeded}",
        "{state: no errors}",
        "{replicas: 2, readyReplicas: 2}",
        "{replicas: 2}",
        "{phase: Completed, steps: [{phase: Failed}]}",
        "{history: [{state: Failed}], lastRunStatus: Failed}",
        "[7]",
        &conditions("Synced=True Paused=False"),
        &conditions("Upload=Unknown"),
        &conditions("Degraded=False/LastCheckFailed"),
        &conditions("MetricsReady=False/MetricsDisabled"),
        &conditions("Progressing=True/RolloutComplete"),
    ] {
        assert!(is_unverified(&judge("{}", status)), "{status}");
    }
}

#[test]
fn a_suspended_object_is_not_waited_for_unless_it_has_failed() {
    assert!(is_unverified(&judge("{suspend: true}", "{phase: Pending}")));
    assert_eq!(
        judge("{suspend: true}", "{phase: Error}"),
        waits("status.phase is Error")
    );
}
