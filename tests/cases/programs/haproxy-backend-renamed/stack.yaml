apiVersion: v1
kind: ConfigMap
metadata:
  name: lb-conf
data:
  haproxy.cfg: |
    global
      maxconn 200
      log stdout format raw local0
    defaults
      mode http
      log global
      timeout connect 2s
      timeout client 10s
      timeout server 10s
    frontend public
      bind :8080
      monitor-uri /healthz
      default_backend web_servers
    backend web_pool
      http-request return status 200
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lb
spec:
  selector:
    matchLabels:
      app: lb
  template:
    metadata:
      labels:
        app: lb
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: conf
          configMap:
            name: lb-conf
      containers:
        - name: haproxy
          image: registry.lab/haproxy:1
          command:
            - haproxy
            - -db
            - -f
            - /etc/haproxy/haproxy.cfg
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /healthz
              port: 8080
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/haproxy
