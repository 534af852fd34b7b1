suppliers:
  - {groups: [cert-manager.io, acme.cert-manager.io], product: cert-manager, install: hubwright install cert-manager}
ready:
  - group: operator.open-cluster-management.io
    kind: ClusterManager
    conditions: {Applied: "True", Progressing: "False", HubRegistrationDegraded: "False", HubPlacementDegraded: "False"}
  - group: operator.open-cluster-management.io
    kind: Klusterlet
    conditions: {Applied: "True", RegistrationDesiredDegraded: "False", WorkDesiredDegraded: "False"}
  - group: cluster.open-cluster-management.io
    kind: ManagedCluster
    conditions: {HubAcceptedManagedCluster: "True", ManagedClusterJoined: "True", ManagedClusterConditionAvailable: "True"}
