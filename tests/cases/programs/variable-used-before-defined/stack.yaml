apiVersion: v1
kind: Service
metadata:
  name: kv
spec:
  selector:
    app: kv
  ports:
    - port: 6379
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kv
spec:
  selector:
    matchLabels:
      app: kv
  template:
    metadata:
      labels:
        app: kv
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: redis
          image: registry.lab/redis:1
          command:
            - redis-server
            - --dir
            - /data
            - --protected-mode
            - 'no'
          ports:
            - containerPort: 6379
          readinessProbe:
            tcpSocket:
              port: 6379
            periodSeconds: 3
            timeoutSeconds: 3
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cart-code
data:
  main.py: |
    import flask
    import os
    import redis

    redis.Redis.from_url(os.environ["CACHE_URL"]).ping()

    app = flask.Flask(__name__)
    app.add_url_rule("/health", "health", lambda: "ok")
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cart
spec:
  selector:
    matchLabels:
      app: cart
  template:
    metadata:
      labels:
        app: cart
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: code
          configMap:
            name: cart-code
      containers:
        - name: app
          image: registry.lab/python:1
          command:
            - gunicorn
            - --chdir
            - /srv
            - --bind
            - 0.0.0.0:8000
            - main:app
          env:
            - name: CACHE_URL
              value: redis://$(CACHE_HOST):6379/0
            - name: CACHE_HOST
              value: kv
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
