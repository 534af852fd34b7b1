apiVersion: hubwright/v1
kind: Bundle
name: kube-prometheus
version: v0.18.0
description: Prometheus, Alertmanager, Grafana and the usual exporters
tested: on simulated nodes
namespace: monitoring
timeout: 10m
requires: {kubernetes: ">=1.33, <1.37"}
values:
  small: {description: "One replica of everything, for a small cluster", default: false}
components:
  - name: kinds
    use: prometheus-crds
  - name: monitoring
    needs: [kinds]
    archive: &archive https://github.com/prometheus-operator/kube-prometheus/archive/refs/tags/v0.18.0.tar.gz
    files: [manifests/setup/namespace.yaml, manifests/*.yaml, "!manifests/prometheusAdapter-*.yaml"]
    sha256: fde43fa2387de77f25c59cb37ed6d64742a2db4c709b635e01d622dc3429122a
    # A budget for one replica would stop every node drain.
    exclude: &budgets [{when: small, kind: PodDisruptionBudget}]
    patches:
      - {when: small, target: {kind: Prometheus}, merge: {spec: {replicas: 1}}}
      - {when: small, target: {kind: Alertmanager}, merge: {spec: {replicas: 1}}}
    ready:
      - {kind: Prometheus, conditions: {Available: "True", Reconciled: "True"}}
      - {kind: Alertmanager, conditions: {Available: "True", Reconciled: "True"}}
  - name: metrics-api
    needs: [monitoring]
    # The adapter would take this API from the metrics-server that k3s and most clouds keep.
    unless: {exists: apiservices.apiregistration.k8s.io/v1beta1.metrics.k8s.io}
    archive: *archive
    files: [manifests/prometheusAdapter-*.yaml]
    sha256: 0ae7a34b95d559b1d2e3ad823dea9c049e71d641fb2b502a3845e29c766f325c
    exclude: *budgets
    patches:
      - {when: small, target: {kind: Deployment}, merge: {spec: {replicas: 1}}}
images:
  args: [--prometheus-config-reloader]
  fields: {Prometheus: [spec.image], Alertmanager: [spec.image]}
notes: |
  To open Grafana at http://localhost:3000:
    kubectl -n monitoring port-forward service/grafana 3000
