apiVersion: hubwright/v1
kind: Bundle
name: hub
namespace: open-cluster-management
description: An Open Cluster Management hub, as `hubwright init` installs it
values:
  registry: {default: quay.io/open-cluster-management}
  tag: {default: v1.3.1}
  # Whole references that beat registry and tag, for operator, registration, work, placement and addOnManager.
  images: {default: {}}
  # A Docker config.json.
  pullCredentials: {default: "", secret: true, record: false}
  createNamespace: {default: true}

  # The operator's pods.
  replicas: {default: 3}
  imagePullPolicy: {default: IfNotPresent}
  extraArgs: {default: []}
  extraEnv: {default: []}
  resources: {default: {requests: {cpu: 2m, memory: 16Mi}}}
  nodeSelector: {default: {}}
  tolerations: {default: []}
  priorityClassName: {default: ""}
  podSecurityContext: {default: {runAsNonRoot: true}}
  securityContext:
    default:
      runAsNonRoot: true
      readOnlyRootFilesystem: true
      privileged: false
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  affinity:
    default:
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 70
            podAffinityTerm:
              topologyKey: failure-domain.beta.kubernetes.io/zone
              labelSelector: {matchExpressions: [{key: app, operator: In, values: [cluster-manager]}]}
          - weight: 30
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector: {matchExpressions: [{key: app, operator: In, values: [cluster-manager]}]}

  # Who may ask to join: a service account, a bootstrap token (its 16-letter secret half), or both.
  bootstrapAccount: {default: true}
  bootstrapToken: {default: "", secret: true, record: false}
  # A kubeconfig that names the hub's address and CA, for a cluster that has no kube-public/cluster-info.
  clusterInfo: {default: ""}

  # The ClusterManager's spec, apart from its images.
  spec:
    default:
      deployOption: {mode: Default}
      resourceRequirement: {type: Default}
      registrationConfiguration:
        featureGates:
          - {feature: DefaultClusterSet, mode: Enable}
          - {feature: ResourceCleanup, mode: Enable}
        registrationDrivers: [{authType: csr}]
      workConfiguration: {workDriver: kube}
      addOnManagerConfiguration:
        featureGates: [{feature: AddonManagement, mode: Enable}]
      placementConfiguration:
        featureGates: [{feature: PlacementDebugServer, mode: Enable}]

components:
  - name: definitions
    files: [namespace.yaml.j2, crd.yaml, rbac.yaml, bootstrap.yaml.j2]
  - name: operator
    needs: [definitions]
    files: [operator.yaml.j2]
  - name: hub
    needs: [definitions]
    files: [cluster-manager.yaml.j2]
    ready:
      - kind: ClusterManager
        conditions:
          Applied: "True"
          Progressing: "False"
          HubRegistrationDegraded: "False"
          HubPlacementDegraded: "False"
      - kind: MutatingWebhookConfiguration
        name: managedclustermutators.admission.cluster.open-cluster-management.io
      - kind: ValidatingWebhookConfiguration
        name: managedclustervalidators.admission.cluster.open-cluster-management.io
      - kind: ValidatingWebhookConfiguration
        name: managedclustersetbindingvalidators.admission.cluster.open-cluster-management.io
      - kind: ValidatingWebhookConfiguration
        name: manifestworkvalidators.admission.work.open-cluster-management.io
    # A webhook's endpoints can lag behind its configuration. Only a request that passes through shows that it works.
    accepts:
      - apiVersion: cluster.open-cluster-management.io/v1
        kind: ManagedCluster
        metadata: {name: hubwright-probe}
        spec: {hubAcceptsClient: false}

images:
  env: [AGENT_IMAGE]
  fields:
    ClusterManager:
      - spec.registrationImagePullSpec
      - spec.workImagePullSpec
      - spec.placementImagePullSpec
      - spec.addOnManagerImagePullSpec
