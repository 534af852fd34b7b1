apiVersion: hubwright/v1
kind: Bundle
name: kepler-operator
version: v0.24.0
description: Kepler, run by its operator from a PowerMonitor
tested: on simulated nodes
namespace: kepler-operator
timeout: 10m
components:
  - name: certificates
    use: cert-manager
    unless: {api: certificates.cert-manager.io}
  - name: monitoring-kinds
    use: prometheus-crds
    unless: {api: prometheuses.monitoring.coreos.com}
  - name: operator
    needs: [certificates, monitoring-kinds]
    archive: https://github.com/sustainable-computing-io/kepler-operator/archive/refs/tags/v0.24.0.tar.gz
    files:
      - config/certmanager/*.yaml
      - config/crd/**/*.yaml
      - config/default/k8s/*.yaml
      - config/manager/base/*.yaml
      - config/manager/overlays/k8s/*.yaml
      - config/prometheus/*.yaml
      - config/rbac/*.yaml
      - config/webhook/*.yaml
    sha256: ac9b5553cd8fc1a3bf46c7881124c6203972c66d44afe73ccf406470b821abf9
    # Not config/default/openshift, whose operator watches kinds that only OpenShift has.
    kustomize: config/default/k8s
    patches:
      - target: {kind: Deployment}
        replace:
          <OPERATOR_IMG>: quay.io/sustainable_computing_io/kepler-operator:0.24.0
          <KEPLER_IMG>: quay.io/sustainable_computing_io/kepler:v0.11.4
          <KUBE_RBAC_PROXY_IMG>: quay.io/brancz/kube-rbac-proxy:v0.19.0
  - name: monitor
    needs: [operator]
    url: https://raw.githubusercontent.com/sustainable-computing-io/kepler-operator/v0.24.0/config/samples/kepler.system_v1alpha1_powermonitor.yaml
    sha256: 015988d611806bb5af2347be2e32ba5367b3dcf09147589e20f345af7bd89a39
    ready:
      - {kind: PowerMonitor, conditions: {Reconciled: "True", Available: "True"}}
