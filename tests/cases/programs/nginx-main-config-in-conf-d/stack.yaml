apiVersion: v1
kind: ConfigMap
metadata:
  name: site-conf
data:
  nginx.conf: |
    worker_processes 1;
    events { worker_connections 256; }
    http {
      server {
        listen 8080;
        root /var/www/html;
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: site
spec:
  selector:
    matchLabels:
      app: site
  template:
    metadata:
      labels:
        app: site
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: conf
          configMap:
            name: site-conf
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
          volumeMounts:
            - name: conf
              mountPath: /etc/nginx/conf.d
