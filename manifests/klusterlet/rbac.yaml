apiVersion: v1
kind: ServiceAccount
metadata:
  name: klusterlet
  namespace: open-cluster-management
imagePullSecrets:
  - name: open-cluster-management-image-pull-credentials
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: klusterlet
rules:
  - apiGroups: [""]
    resources: [configmaps, serviceaccounts, namespaces]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - bootstrap-hub-kubeconfig
      - hub-kubeconfig-secret
      - external-managed-kubeconfig
      - external-managed-kubeconfig-registration
      - external-managed-kubeconfig-work
      - external-managed-kubeconfig-agent
      - open-cluster-management-image-pull-credentials
    verbs: [get, list, watch, update, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, update, patch]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings, rolebindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles]
    verbs: [get, list, watch, create, update, patch, delete, escalate, bind]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [operator.open-cluster-management.io]
    resources: [klusterlets]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [operator.open-cluster-management.io]
    resources: [klusterlets/status]
    verbs: [update, patch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [appliedmanifestworks]
    verbs: [list, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: klusterlet
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: klusterlet}
subjects:
  - {kind: ServiceAccount, name: klusterlet, namespace: open-cluster-management}
