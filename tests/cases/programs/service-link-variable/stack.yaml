apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector:
    app: redis
  ports:
    - port: 6379
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  selector:
    matchLabels:
      app: redis
  template:
    metadata:
      labels:
        app: redis
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: redis
          image: registry.lab/redis:1
          command:
            - redis-server
            - --protected-mode
            - 'no'
            - --dir
            - /data
          ports:
            - containerPort: 6379
          readinessProbe:
            tcpSocket:
              port: 6379
            periodSeconds: 3
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: api-code
data:
  main.py: |
    import flask
    import os
    import redis

    cache = redis.Redis("redis", int(os.environ.get("REDIS_PORT", "6379")))

    app = flask.Flask(__name__)
    app.add_url_rule("/health", "health", lambda: "ok")
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: api
          image: registry.lab/python:1
          command:
            - gunicorn
            - --chdir
            - /srv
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
          volumeMounts:
            - name: code
              mountPath: /srv
      volumes:
        - name: code
          configMap:
            name: api-code
