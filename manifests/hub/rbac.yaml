apiVersion: v1
kind: ServiceAccount
metadata:
  name: cluster-manager
  namespace: open-cluster-management
imagePullSecrets:
  - name: open-cluster-management-image-pull-credentials
---
# The operator may neither escalate nor bind, so it must hold every right that it gives to the hub's components.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-manager
rules:
  - apiGroups: [""]
    resources: [configmaps, namespaces, serviceaccounts, services]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    verbs: [create, subscribe]
  # Only a 1.1 operator hands this on. With it, one role fits every version.
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [agent-registration-bootstrap]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - signer-secret
      - registration-webhook-serving-cert
      - work-webhook-serving-cert
      - addon-webhook-serving-cert
      - grpc-server-serving-cert
      - registration-controller-sa-kubeconfig
      - registration-webhook-sa-kubeconfig
      - work-webhook-sa-kubeconfig
      - work-controller-sa-kubeconfig
      - placement-controller-sa-kubeconfig
      - addon-manager-controller-sa-kubeconfig
      - addon-webhook-sa-kubeconfig
      - external-hub-kubeconfig
      - work-driver-config
      - cluster-import-config
      - open-cluster-management-image-pull-credentials
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, roles, clusterrolebindings, rolebindings]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create, get]
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions/status]
    verbs: [update, patch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [migration.k8s.io]
    resources: [storageversionmigrations]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [get, list, watch, create]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval, certificatesigningrequests/status]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    verbs: [approve, sign]
  - apiGroups: [flowcontrol.apiserver.k8s.io]
    resources: [flowschemas, prioritylevelconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [operator.open-cluster-management.io]
    resources: [clustermanagers]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [operator.open-cluster-management.io]
    resources: [clustermanagers/status]
    verbs: [update, patch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons, clustermanagementaddons]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons/status, clustermanagementaddons/status]
    verbs: [update, patch]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [managedclusteraddons/finalizers, clustermanagementaddons/finalizers]
    verbs: [update]
  - apiGroups: [addon.open-cluster-management.io]
    resources: [addondeploymentconfigs, addontemplates]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclusters]
    verbs: [get, list, watch, create, update, patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets, placementdecisions]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersetbindings, placements, addonplacementscores]
    verbs: [get, list, watch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources:
      - managedclusters/status
      - managedclustersets/status
      - managedclustersetbindings/status
      - placements/status
      - placementdecisions/status
    verbs: [update, patch]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [placements/finalizers]
    verbs: [update]
  - apiGroups: [cluster.open-cluster-management.io]
    resources: [managedclustersets/join]
    verbs: [create]
  - apiGroups: [register.open-cluster-management.io]
    resources: [managedclusters/clientcertificates]
    verbs: [renew]
  - apiGroups: [register.open-cluster-management.io]
    resources: [managedclusters/accept]
    verbs: [update]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection, execute-as]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworkreplicasets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworks/status, manifestworkreplicasets/status]
    verbs: [update, patch]
  - apiGroups: [work.open-cluster-management.io]
    resources: [manifestworkreplicasets/finalizers]
    verbs: [update]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [multicluster.x-k8s.io]
    resources: [clusterprofiles/status]
    verbs: [update, patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [config.openshift.io]
    resources: [infrastructures]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cluster-manager
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-manager}
subjects:
  - {kind: ServiceAccount, name: cluster-manager, namespace: open-cluster-management}
