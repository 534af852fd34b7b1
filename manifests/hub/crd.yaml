# The schema is open, so that it fits every version of the operator. It declares only the defaults that the
# operator has no fallback for.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustermanagers.operator.open-cluster-management.io
spec:
  group: operator.open-cluster-management.io
  scope: Cluster
  names: {kind: ClusterManager, listKind: ClusterManagerList, plural: clustermanagers, singular: clustermanager}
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
                registrationImagePullSpec: {type: string, default: quay.io/open-cluster-management/registration}
                workImagePullSpec: {type: string, default: quay.io/open-cluster-management/work}
                placementImagePullSpec: {type: string, default: quay.io/open-cluster-management/placement}
                addOnManagerImagePullSpec: {type: string, default: quay.io/open-cluster-management/addon-manager}
                deployOption:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    mode: {type: string, default: Default}
                    default:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        registrationWebhookConfiguration:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            bindConfiguration:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                port: {type: integer, default: 9443}
                                healthProbePort: {type: integer, default: 8000}
                                metricsPort: {type: integer, default: 8080}
                        workWebhookConfiguration:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            bindConfiguration:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                port: {type: integer, default: 9443}
                                healthProbePort: {type: integer, default: 8000}
                                metricsPort: {type: integer, default: 8080}
                        addonWebhookConfiguration:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            bindConfiguration:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                port: {type: integer, default: 9443}
                                healthProbePort: {type: integer, default: 8000}
                                metricsPort: {type: integer, default: 8080}
                    hosted:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        registrationWebhookConfiguration:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            port: {type: integer, default: 443}
                            bindConfiguration:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                port: {type: integer, default: 9443}
                                healthProbePort: {type: integer, default: 8000}
                                metricsPort: {type: integer, default: 8080}
                        workWebhookConfiguration:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            port: {type: integer, default: 443}
                            bindConfiguration:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                port: {type: integer, default: 9443}
                                healthProbePort: {type: integer, default: 8000}
                                metricsPort: {type: integer, default: 8080}
                        addonWebhookConfiguration:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          properties:
                            port: {type: integer, default: 443}
                            bindConfiguration:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                port: {type: integer, default: 9443}
                                healthProbePort: {type: integer, default: 8000}
                                metricsPort: {type: integer, default: 8080}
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
                    registrationDrivers:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          authType: {type: string, default: csr}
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
                addOnManagerConfiguration:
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
                placementConfiguration:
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
                serverConfiguration:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    endpointsExposure:
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          protocol: {type: string, default: grpc}
                          grpc:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              type: {type: string, default: hostname}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
