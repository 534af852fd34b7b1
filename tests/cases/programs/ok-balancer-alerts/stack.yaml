apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app: web
  ports:
    - port: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: fetch-assets
          image: registry.lab/busybox:1
          command:
            - sleep
            - '35'
      containers:
        - name: nginx
          image: registry.lab/nginx:1
          command:
            - nginx
            - -g
            - daemon off;
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /
              port: 8080
            periodSeconds: 3
            timeoutSeconds: 3
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: balancer-conf
data:
  haproxy.cfg: |
    global
      maxconn 200
      log stdout format raw local0
    defaults
      mode http
      log global
      timeout connect 2s
      timeout client 30s
      timeout server 30s
    frontend main
      bind :8080
      default_backend web
    backend web
      server one web:8080 check
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: balancer
spec:
  selector:
    matchLabels:
      app: balancer
  template:
    metadata:
      labels:
        app: balancer
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: haproxy
          image: registry.lab/haproxy:1
          command:
            - haproxy
            - -W
            - -db
            - -f
            - /etc/haproxy/haproxy.cfg
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /
              port: 8080
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/haproxy
      volumes:
        - name: conf
          configMap:
            name: balancer-conf
