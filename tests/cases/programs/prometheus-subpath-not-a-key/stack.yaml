apiVersion: v1
kind: ConfigMap
metadata:
  name: metrics-conf
data:
  prometheus.yaml: |
    global:
      scrape_interval: 30s
    scrape_configs: []
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metrics
spec:
  selector:
    matchLabels:
      app: metrics
  template:
    metadata:
      labels:
        app: metrics
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: conf
          configMap:
            name: metrics-conf
        - name: data
          emptyDir: {}
      containers:
        - name: prometheus
          image: registry.lab/prometheus:1
          command:
            - prometheus
            - --config.file=/etc/prometheus/prometheus.yml
            - --storage.tsdb.path=/data
          ports:
            - containerPort: 9090
          readinessProbe:
            httpGet:
              path: /-/ready
              port: 9090
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/prometheus/prometheus.yml
              subPath: prometheus.yml
            - name: data
              mountPath: /data
