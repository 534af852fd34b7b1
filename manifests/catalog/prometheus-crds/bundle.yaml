apiVersion: hubwright/v1
kind: Bundle
name: prometheus-crds
version: v0.18.0
description: The Prometheus Operator's kinds alone, for stacks that ship a ServiceMonitor
tested: on simulated nodes
namespace: kube-system
components:
  - name: prometheus-crds
    archive: https://github.com/prometheus-operator/kube-prometheus/archive/refs/tags/v0.18.0.tar.gz
    files: [manifests/setup/0*.yaml]
    sha256: 520db6437aada58aed35a5fe1bc190c536b5fb8ff3bbad851c4733ba3d020fe0
