apiVersion: v1
kind: Namespace
metadata:
  name: kubevirt-hyperconverged
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
# The operator writes here on every kind of cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: openshift
  annotations: {hubwright/create-only: "true"}
