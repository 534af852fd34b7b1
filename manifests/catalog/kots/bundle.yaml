apiVersion: hubwright/v1
kind: Bundle
name: kots
version: 1.131.4
description: The KOTS admin console; needs a default StorageClass
tested: with a stand-in chart
namespace: default
namespacePrompt: Namespace to deploy to
timeout: 10m
values:
  password: {description: The admin console's first password, prompt: New password for the admin console, secret: true}
  minimalRbac: {description: Give the console rights in its own namespace only, default: true}
components:
  - name: kots
    # No digest: the published chart has not been checked.
    helm: {chart: "oci://registry.replicated.com/library/admin-console", version: 1.131.4}
    values:
      password: "{{ password }}"
      minimalRBAC: "{{ minimalRbac }}"
      # The chart's default opens a port on every node.
      service: {enabled: false}
      # The chart's default also requires a control-plane node, which managed clusters do not have.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/os, operator: In, values: [linux]}
                  - {key: kubernetes.io/arch, operator: In, values: [amd64, arm64]}
    patches:
      # The hash is salted anew by each rendering, and the console changes the password here itself.
      - target: {kind: Secret, name: kotsadm-password}
        merge: {metadata: {annotations: {hubwright/create-only: "true"}}}
notes: |
  To open the admin console at http://localhost:8800:
    kubectl -n {{ install.namespace }} port-forward service/kotsadm 8800:3000
