apiVersion: hubwright/v1
kind: Bundle
name: kepler
version: v0.11.4
description: Exports each node's and pod's power use to Prometheus
tested: on simulated nodes
namespace: kepler
components:
  - name: monitoring-kinds
    use: prometheus-crds
    unless: {api: prometheuses.monitoring.coreos.com}
  - name: kepler
    needs: [monitoring-kinds]
    url: https://raw.githubusercontent.com/sustainable-computing-io/kepler/v0.11.4/manifests/k8s/
    files:
      - configmap.yaml
      - daemonset.yaml
      - kustomization.yaml
      - namespace.yaml
      - prometheus-rbac.yaml
      - rbac.yaml
      - service.yaml
      - servicemonitor.yaml
    sha256: 9e178e70f6909fbdfd5ea8d3388a8a2ab5954cc750558fe680bfd6aa3865838e
    kustomize: .
    patches:
      - target: {kind: DaemonSet}
        replace: {<KEPLER_IMAGE>: "quay.io/sustainable_computing_io/kepler:v0.11.4"}
      # Its pods are privileged and see the host's processes.
      - target: {kind: Namespace}
        merge: {metadata: {labels: {pod-security.kubernetes.io/enforce: privileged}}}
