apiVersion: hubwright/v1
kind: Bundle
name: flannel
version: v0.28.9
description: A pod network, for a cluster that has none
tested: on simulated nodes
namespace: kube-system
values:
  podCidr:
    description: The range that the control plane gives pods
    default: "{{ cluster.podCidr or '10.244.0.0/16' }}"
components:
  - name: flannel
    unless: {network: true}
    url: https://raw.githubusercontent.com/flannel-io/flannel/v0.28.9/Documentation/kube-flannel.yml
    sha256: e875824be2f552b45711dbda91af81b17eb961d00025d914d9fef18fad8f09c0
    patches:
      - target: {kind: ConfigMap}
        replace: {10.244.0.0/16: "{{ podCidr }}"}
