# Who serves an API group, for findings about a missing kind.
suppliers:
  - {groups: [cert-manager.io, acme.cert-manager.io], product: cert-manager, install: hubwright install cert-manager}
  - {groups: [metrics.k8s.io], product: metrics-server, install: hubwright install metrics-server}
  - {groups: [k8s.cni.cncf.io], product: Multus, install: hubwright install multus}
  - {groups: [monitoring.coreos.com], product: the Prometheus Operator, install: hubwright install kube-prometheus}
  - {groups: [kepler.system.sustainable.computing.io], product: the Kepler operator, install: hubwright install kepler-operator}
  - {groups: [l2sm.l2sm.k8s.local], product: L2S-M, install: hubwright install l2sm}
  - product: KubeVirt
    install: hubwright install kubevirt-hco
    groups:
      - kubevirt.io
      - hco.kubevirt.io
      - cdi.kubevirt.io
      - instancetype.kubevirt.io
      - snapshot.kubevirt.io
      - hostpathprovisioner.kubevirt.io
      - networkaddonsoperator.network.kubevirt.io
  - product: an Open Cluster Management hub
    install: hubwright init --wait
    groups: [cluster.open-cluster-management.io, work.open-cluster-management.io, addon.open-cluster-management.io]
  - {groups: [operator.open-cluster-management.io], product: Open Cluster Management's operators}
  - {groups: [argoproj.io], product: "Argo CD, Rollouts or Workflows"}
  - {groups: [cilium.io], product: Cilium}
  - {groups: [crd.projectcalico.org, projectcalico.org, operator.tigera.io], product: Calico}
  - {groups: [metallb.io], product: MetalLB}
  - {groups: [gateway.networking.k8s.io], product: the Gateway API's CRDs}
  - {groups: [networking.istio.io, security.istio.io, telemetry.istio.io], product: Istio}
  - {groups: [traefik.io], product: Traefik}
  - {groups: [snapshot.storage.k8s.io], product: the CSI external snapshotter}
  - {groups: [autoscaling.k8s.io], product: the Vertical Pod Autoscaler}
  - {groups: [keda.sh], product: KEDA}
  - {groups: [karpenter.sh], product: Karpenter}
  - {groups: [external-secrets.io], product: External Secrets}
  - {groups: [secrets-store.csi.x-k8s.io], product: the Secrets Store CSI driver}
  - {groups: [bitnami.com], product: Sealed Secrets}
  - {groups: [kyverno.io], product: Kyverno}
  - {groups: [templates.gatekeeper.sh], product: Gatekeeper}
  - {groups: [postgresql.cnpg.io], product: CloudNativePG}
  - {groups: [kafka.strimzi.io], product: Strimzi}
  - {groups: [rabbitmq.com], product: the RabbitMQ cluster operator}
  - {groups: [elasticsearch.k8s.elastic.co, kibana.k8s.elastic.co], product: Elastic Cloud on Kubernetes}
  - {groups: [ceph.rook.io], product: Rook}
  - {groups: [longhorn.io], product: Longhorn}
  - {groups: [velero.io], product: Velero}
  - {groups: [opentelemetry.io], product: the OpenTelemetry operator}
  - {groups: [serving.knative.dev, eventing.knative.dev], product: Knative}
  - {groups: [tekton.dev], product: Tekton}
  - {groups: [pkg.crossplane.io, apiextensions.crossplane.io], product: Crossplane}
  - {groups: [cluster.x-k8s.io], product: Cluster API}
  - {groups: [source.toolkit.fluxcd.io, kustomize.toolkit.fluxcd.io, helm.toolkit.fluxcd.io], product: Flux}
  - {groups: [operators.coreos.com], product: the Operator Lifecycle Manager}
  - {groups: [helm.cattle.io], product: k3s or RKE2}
  - product: OpenShift
    groups:
      - apps.openshift.io
      - build.openshift.io
      - config.openshift.io
      - console.openshift.io
      - image.openshift.io
      - operator.openshift.io
      - route.openshift.io
      - security.openshift.io
      - template.openshift.io

# When an object is ready, where a Ready or Available condition does not say it all.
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
  - {group: cluster.open-cluster-management.io, kind: Placement, conditions: {PlacementSatisfied: "True"}}
  - {group: work.open-cluster-management.io, kind: ManifestWork, conditions: {Applied: "True", Available: "True"}}
  - group: work.open-cluster-management.io
    kind: ManifestWorkReplicaSet
    conditions: {PlacementVerified: "True", ManifestworkApplied: "True"}
  - {group: cert-manager.io, kind: Certificate, conditions: &ready {Ready: "True"}}
  - {group: cert-manager.io, kind: Issuer, conditions: *ready}
  - {group: cert-manager.io, kind: ClusterIssuer, conditions: *ready}
  - {group: monitoring.coreos.com, kind: Prometheus, conditions: &reconciled {Available: "True", Reconciled: "True"}}
  - {group: monitoring.coreos.com, kind: PrometheusAgent, conditions: *reconciled}
  - {group: monitoring.coreos.com, kind: Alertmanager, conditions: *reconciled}
  - {group: monitoring.coreos.com, kind: ThanosRuler, conditions: *reconciled}
  - {group: kepler.system.sustainable.computing.io, kind: PowerMonitor, conditions: *reconciled}
  - group: kepler.system.sustainable.computing.io
    kind: Kepler
    fields:
      "$.status.exporter.conditions[?@.type == 'Available'].status": "True"
      "$.status.exporter.conditions[?@.type == 'Reconciled'].status": "True"
  - group: hco.kubevirt.io
    kind: HyperConverged
    conditions: {Available: "True", ReconcileComplete: "True", Progressing: "False", Degraded: "False"}
  - group: kubevirt.io
    kind: KubeVirt
    conditions: &settled {Available: "True", Progressing: "False", Degraded: "False"}
    fields: &deployed {$.status.phase: Deployed}
  - {group: cdi.kubevirt.io, kind: CDI, conditions: *settled, fields: *deployed}
  - {group: networkaddonsoperator.network.kubevirt.io, kind: NetworkAddonsConfig, conditions: *settled}
  - {group: gateway.networking.k8s.io, kind: GatewayClass, conditions: {Accepted: "True"}}
  - {group: gateway.networking.k8s.io, kind: Gateway, conditions: {Accepted: "True", Programmed: "True"}}
  - {group: argoproj.io, kind: Rollout, fields: {$.status.phase: Healthy}}
  - {group: bitnami.com, kind: SealedSecret, conditions: {Synced: "True"}}
  - {group: templates.gatekeeper.sh, kind: ConstraintTemplate, fields: {$.status.created: true}}
  - {group: rabbitmq.com, kind: RabbitmqCluster, conditions: {AllReplicasReady: "True", ReconcileSuccess: "True"}}
  - {group: elasticsearch.k8s.elastic.co, kind: Elasticsearch, fields: {$.status.phase: Ready}}
  - {group: kibana.k8s.elastic.co, kind: Kibana, fields: {$.status.health: green}}
  - {group: ceph.rook.io, kind: CephCluster, fields: {$.status.phase: Ready}}
  - {group: velero.io, kind: BackupStorageLocation, fields: {$.status.phase: Available}}
  - {group: pkg.crossplane.io, kind: Provider, conditions: {Installed: "True", Healthy: "True"}}
  - {group: apiextensions.crossplane.io, kind: CompositeResourceDefinition, conditions: {Established: "True"}}
  - {group: operators.coreos.com, kind: ClusterServiceVersion, fields: {$.status.phase: Succeeded}}
  - {group: operators.coreos.com, kind: CatalogSource, fields: {$.status.connectionState.lastObservedState: READY}}

# Kinds that only configure something else: once applied, there is nothing to wait for.
configuration:
  monitoring.coreos.com: [ServiceMonitor, PodMonitor, Probe, PrometheusRule, ScrapeConfig, AlertmanagerConfig]
  k8s.cni.cncf.io: [NetworkAttachmentDefinition]
  metallb.io: [IPAddressPool, L2Advertisement, BGPAdvertisement, BGPPeer, BFDProfile, Community]
  argoproj.io: [AppProject, WorkflowTemplate, ClusterWorkflowTemplate, AnalysisTemplate]
  networking.istio.io: [VirtualService, DestinationRule, Gateway, ServiceEntry, Sidecar, EnvoyFilter]
  security.istio.io: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
  traefik.io: [IngressRoute, IngressRouteTCP, IngressRouteUDP, Middleware, TLSOption, TLSStore, ServersTransport]
  gateway.networking.k8s.io: [ReferenceGrant]
  snapshot.storage.k8s.io: [VolumeSnapshotClass]
  secrets-store.csi.x-k8s.io: [SecretProviderClass]
  keda.sh: [TriggerAuthentication, ClusterTriggerAuthentication]
  tekton.dev: [Task, Pipeline]
  apiextensions.crossplane.io: [Composition]
  security.openshift.io: [SecurityContextConstraints]
