# The schema is open, so that it fits every version of the operator. It declares only the defaults that the
# operator has no fallback for.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: klusterlets.operator.open-cluster-management.io
spec:
  group: operator.open-cluster-management.io
  scope: Cluster
  names: {kind: Klusterlet, listKind: KlusterletList, plural: klusterlets, singular: klusterlet}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                registrationConfiguration:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    featureGates:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          mode: {type: string, default: Disable}
                    kubeAPIQPS: {type: integer, default: 50}
                    kubeAPIBurst: {type: integer, default: 100}
                    bootstrapKubeConfigs:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        localSecretsConfig:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            hubConnectionTimeoutSeconds: {type: integer, default: 600}
                    clusterClaimConfiguration:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        maxCustomClusterClaims: {type: integer, default: 20}
                workConfiguration:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    featureGates:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          mode: {type: string, default: Disable}
                    kubeAPIQPS: {type: integer, default: 50}
                    kubeAPIBurst: {type: integer, default: 100}
                    hubKubeAPIQPS: {type: integer, default: 50}
                    hubKubeAPIBurst: {type: integer, default: 100}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
