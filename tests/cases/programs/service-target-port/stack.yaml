apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector:
    app: orders
  ports:
    - port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  selector:
    matchLabels:
      app: orders
  template:
    metadata:
      labels:
        app: orders
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: app
          image: registry.lab/python:1
          command:
            - gunicorn
            - --chdir
            - /app
            - --bind
            - 0.0.0.0:8000
            - main:app
          ports:
            - containerPort: 8000
          readinessProbe:
            httpGet:
              path: /health
              port: 8000
            periodSeconds: 3
            timeoutSeconds: 3
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-code
data:
  server.js: |
    const http = require("http");
    http.get("http://orders/health", (answer) => {
      answer.resume();
      http.createServer((request, response) => response.end("ok")).listen(3000);
    });
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: shop
          image: registry.lab/node:1
          command:
            - node
            - /srv/server.js
          ports:
            - containerPort: 3000
          readinessProbe:
            httpGet:
              path: /
              port: 3000
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: code
              mountPath: /srv
      volumes:
        - name: code
          configMap:
            name: shop-code
