apiVersion: apps/v1
kind: Deployment
metadata:
  name: docs
spec:
  selector:
    matchLabels:
      app: docs
  template:
    metadata:
      labels:
        app: docs
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: copy-site
          image: registry.lab/nginx:1
          command:
            - sh
            - -c
            - cp -rv /var/www/html /site/
          volumeMounts:
            - name: site
              mountPath: /site
      volumes:
        - name: site
          emptyDir: {}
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
            - name: site
              mountPath: /var/www/html
