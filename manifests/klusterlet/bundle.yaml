apiVersion: hubwright/v1
kind: Bundle
name: klusterlet
namespace: open-cluster-management
description: The Open Cluster Management agent, as `hubwright join` installs it
values:
  registry: {default: quay.io/open-cluster-management}
  tag: {default: v1.3.1}
  # Whole references that beat registry and tag, for operator, registration and work.
  images: {default: {}}
  # A Docker config.json.
  pullCredentials: {default: "", secret: true, record: false}
  createNamespace: {default: true}

  # The operator's pods.
  replicas: {default: 1}
  imagePullPolicy: {default: IfNotPresent}
  extraArgs: {default: []}
  extraEnv: {default: []}
  resources: {default: {requests: {cpu: 2m, memory: 16Mi}, limits: {memory: 2Gi}}}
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
              labelSelector: {matchExpressions: [{key: app, operator: In, values: [klusterlet]}]}
          - weight: 30
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector: {matchExpressions: [{key: app, operator: In, values: [klusterlet]}]}

  # A hosted klusterlet is an install of its own, beside the operator's.
  operator: {default: true}
  agent: {default: true}

  name: {default: klusterlet}
  clusterName: {default: cluster1}
  # The Secrets of the agent's namespace, each a map of keys to text. It needs bootstrap-hub-kubeconfig.
  secrets: {default: {}, secret: true, record: false}
  # The Klusterlet's spec, apart from its images and clusterName.
  spec:
    default:
      namespace: open-cluster-management-agent
      deployOption: {mode: Default}
      # Without this, clusteradm's upgrade renames the cluster to cluster1.
      resourceRequirement: {type: Default}
      registrationConfiguration:
        clientCertExpirationSeconds: 31536000
        featureGates:
          - {feature: AddonManagement, mode: Enable}
          - {feature: ClusterClaim, mode: Enable}
      workConfiguration: {}

components:
  - name: definitions
    when: operator
    files: [namespace.yaml.j2, crd.yaml, rbac.yaml]
  - name: operator
    when: operator
    needs: [definitions]
    files: [operator.yaml.j2]
  - name: agent
    when: agent
    needs: [definitions]
    files: [klusterlet.yaml.j2]
    # Never Available: that comes only once the hub has accepted the cluster.
    ready:
      - kind: Klusterlet
        conditions:
          Applied: "True"
          RegistrationDesiredDegraded: "False"
          WorkDesiredDegraded: "False"

images:
  fields:
    Klusterlet:
      - spec.imagePullSpec
      - spec.registrationImagePullSpec
      - spec.workImagePullSpec
