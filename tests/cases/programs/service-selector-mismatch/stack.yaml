apiVersion: v1
kind: Service
metadata:
  name: sessions
spec:
  selector:
    app: redis
  ports:
    - port: 6379
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  selector:
    matchLabels:
      app: cache
  template:
    metadata:
      labels:
        app: cache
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
    import redis

    redis.Redis("sessions", socket_connect_timeout=3).ping()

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
