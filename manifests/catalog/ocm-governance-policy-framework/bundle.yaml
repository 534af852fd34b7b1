apiVersion: hubwright/v1
kind: Bundle
name: ocm-governance-policy-framework
version: v0.18.0
description: For a hub, policies that audit and enforce its clusters' configuration
tested: applied to a real hub; its programs have not run
namespace: open-cluster-management
requires:
  apis: [clustermanagementaddons.addon.open-cluster-management.io]
values:
  tag: {description: The tag of its four images, default: v0.18.0}
components:
  - name: definitions
    url: https://raw.githubusercontent.com/open-cluster-management-io/clusteradm/v1.3.1/pkg/cmd/install/hubaddon/scenario/addon/policy/
    files:
      - addon-controller_clusterrole.yaml
      - clustermanagementaddon_configpolicy.yaml
      - clustermanagementaddon_policyframework.yaml
      - crd_placementrule.yaml
      - policy.open-cluster-management.io_placementbindings.yaml
      - policy.open-cluster-management.io_policies.yaml
      - policy.open-cluster-management.io_policyautomations.yaml
      - policy.open-cluster-management.io_policysets.yaml
      - propagator_clusterrole.yaml
    sha256: 8781e7b83ea1bd7686a13098798d9d855292aad0e700eaaf0d9aab9b3affeab9
  - name: controllers
    needs: [definitions]
    files: [controllers.yaml.j2]
images:
  env: [CONFIG_POLICY_CONTROLLER_IMAGE, GOVERNANCE_POLICY_FRAMEWORK_ADDON_IMAGE]
notes: |
  To turn it on for a cluster:
    hubwright addon enable --names governance-policy-framework,config-policy-controller --clusters NAME
