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
      initContainers:
        - name: local-cache
          image: registry.lab/redis:1
          command:
            - redis-server
            - --dir
            - /data
          ports:
            - containerPort: 6379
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
