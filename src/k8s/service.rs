//! A Service.

use serde_json::Value;

use crate::json::Json;

/// A view of a Service.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Service<'a>(pub &'a Value);

impl<'a> Service<'a> {
    pub fn name(self) -> &'a str {
        self.0.text("metadata.name")
    }

    /// Plain labels; null for a Service whose endpoints something else keeps.
    pub fn selector(self) -> &'a Value {
        self.0.at("spec.selector")
    }

    pub fn ports(self) -> impl Iterator<Item = ServicePort<'a>> {
        self.0.items("spec.ports").iter().map(ServicePort)
    }

    pub fn cluster_ip(self) -> &'a str {
        self.0.text("spec.clusterIP")
    }

    pub fn service_type(self) -> &'a str {
        self.0.at("spec.type").as_str().unwrap_or("ClusterIP")
    }

    pub fn is_headless(self) -> bool {
        self.cluster_ip() == "None"
    }

    pub fn is_load_balancer(self) -> bool {
        self.service_type() == "LoadBalancer"
    }

    pub fn has_load_balancer_address(self) -> bool {
        !self.0.items("status.loadBalancer.ingress").is_empty()
    }
}

/// An entry of a Service's `ports`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ServicePort<'a>(pub &'a Value);

impl<'a> ServicePort<'a> {
    pub fn number(self) -> Option<i64> {
        self.0.int("port")
    }

    pub fn node_port(self) -> Option<i64> {
        self.0.int("nodePort")
    }

    /// A number or a container port's name. It defaults to the port itself.
    pub fn target(self) -> &'a Value {
        match self.0.at("targetPort") {
            Value::Null => self.0.at("port"),
            target => target,
        }
    }

    pub fn protocol(self) -> &'a str {
        self.0.at("protocol").as_str().unwrap_or("TCP")
    }
}
