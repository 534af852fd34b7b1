apiVersion: v1
kind: ConfigMap
metadata:
  name: edge-conf
data:
  default.conf: |
    server {
      listen 8443 ssl;
      ssl_certificate /etc/nginx/certs/fullchain.pem;
      ssl_certificate_key /etc/nginx/certs/privkey.pem;
      root /var/www/html;
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge
spec:
  selector:
    matchLabels:
      app: edge
  template:
    metadata:
      labels:
        app: edge
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: conf
          configMap:
            name: edge-conf
        - name: certs
          secret:
            secretName: edge-tls
      containers:
        - name: nginx
          image: registry.lab/nginx:1
          command:
            - nginx
            - -g
            - daemon off;
          ports:
            - containerPort: 8443
          readinessProbe:
            httpGet:
              path: /
              port: 8443
              scheme: HTTPS
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/nginx/conf.d
            - name: certs
              mountPath: /etc/nginx/certs
