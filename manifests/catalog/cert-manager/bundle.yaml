apiVersion: hubwright/v1
kind: Bundle
name: cert-manager
version: v1.18.0
description: Issues and renews certificates, which many operators' webhooks need
tested: on simulated nodes
namespace: cert-manager
components:
  - name: cert-manager
    # No digest: the release asset's own bytes have not been checked.
    url: https://github.com/cert-manager/cert-manager/releases/download/v1.18.0/cert-manager.yaml
    # The webhooks refuse everything until their CA has been injected, some time after the pods are ready.
    accepts:
      - apiVersion: cert-manager.io/v1
        kind: Certificate
        metadata: {name: hubwright-probe, namespace: cert-manager}
        spec: {secretName: hubwright-probe, dnsNames: [probe.invalid], issuerRef: {name: hubwright-probe}}
images:
  args: [--acme-http01-solver-image]
