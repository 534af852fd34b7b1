apiVersion: v1
kind: ConfigMap
metadata: {name: metrics-conf}
data:
  prometheus.yml: |
    global:
      scrape_intervall: 30s
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: metrics}
spec:
  selector:
    matchLabels: {app: metrics}
  template:
    metadata:
      labels: {app: metrics}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: metrics
          image: registry.lab/prometheus:1
          command: [prometheus, --config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/tmp/data]
          readinessProbe: {tcpSocket: {port: 9090}, periodSeconds: 3}
          volumeMounts: [{name: files, mountPath: /etc/prometheus}]
      volumes: [{name: files, configMap: {name: metrics-conf}}]
