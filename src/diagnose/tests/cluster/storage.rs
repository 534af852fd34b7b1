use super::{NODE, Printed, cluster};

const VOLUME: &str = "
kind: PersistentVolume
metadata: {name: disk}
spec: {storageClassName: local, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce]}";

fn pvc(spec: &str) -> String {
    format!(
        "
kind: PersistentVolumeClaim
metadata: {{name: data, annotations: {{volume.kubernetes.io/storage-provisioner: any}}}}
spec: {{resources: {{requests: {{storage: 5Gi}}}}, {spec}}}
status: {{phase: Pending}}"
    )
}

fn class(provisioner: &str) -> String {
    format!(
        "{{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {{name: local}}, provisioner: {provisioner}}}"
    )
}

#[test]
fn a_pvc_without_a_storage_class_is_explained() {
    let class = class("disk.example.org");
    let mut printed = Printed::default();
    printed.of("no-storage-class", &cluster(&[&pvc("")]));
    printed.of("no-storage-class", &cluster(&[&pvc(""), &class]));
    printed.of(
        "no-storage-class",
        &cluster(&[&pvc("storageClassName: locl"), &class]),
    );
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_pvc_without_a_volume_is_explained() {
    let local = pvc("storageClassName: local");
    let lost = pvc("volumeName: disk").replace("Pending", "Lost");
    let taken = VOLUME.replace(
        "spec: {",
        "status: {phase: Released}\nspec: {claimRef: {namespace: old, name: db}, ",
    );
    let event = "
kind: Event
metadata: {name: failed}
involvedObject: {uid: data}
reason: ProvisioningFailed
message: the zone is out of disks";

    let mut printed = Printed::default();
    for objects in [
        vec![&*lost],
        vec![&pvc("volumeName: disk")],
        vec![&pvc("volumeName: disk"), VOLUME],
        vec![&local, &class("kubernetes.io/no-provisioner"), VOLUME],
        vec![&local, &taken],
        vec![&local, &class("disk.example.org")],
        vec![&local, &class("disk.example.org"), event],
    ] {
        printed.of("claim-unbound", &cluster(&objects));
    }
    insta::assert_snapshot!(printed.0);
}

#[test]
fn a_pvc_that_does_not_exist_is_named_with_its_near_miss() {
    let pod = "
kind: Pod
metadata: {name: db}
spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: date}}]}";
    let bound = pvc("").replace("Pending", "Bound");

    let mut printed = Printed::default();
    printed.of("claim-missing", &cluster(&[NODE, pod, &bound]));
    insta::assert_snapshot!(printed.0);
}
