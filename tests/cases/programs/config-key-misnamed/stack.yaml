apiVersion: v1
kind: ConfigMap
metadata: {name: balancer-conf}
data:
  haproxy.conf: |
    global
      maxconn 200
    frontend main
      mode http
      timeout client 30s
      bind :8080
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: balancer}
spec:
  selector:
    matchLabels: {app: balancer}
  template:
    metadata:
      labels: {app: balancer}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: balancer
          image: registry.lab/haproxy:1
          command: [haproxy, -W, -db, -f, /etc/haproxy/haproxy.cfg]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3}
          volumeMounts: [{name: files, mountPath: /etc/haproxy}]
      volumes: [{name: files, configMap: {name: balancer-conf}}]
