apiVersion: v1
kind: ConfigMap
metadata:
  name: portal-code
data:
  main.py: |
    import flask
    import os

    app = flask.Flask(__name__)
    app.add_url_rule("/health", "health", lambda: "ok")
    allowed = os.environ["ALLOWED_HOSTS"].split(",")

    @app.before_request
    def check_host():
        host = flask.request.host.split(":")[0]
        if host not in allowed:
            app.logger.error("Invalid HTTP_HOST header: %r. You may need to add %r to ALLOWED_HOSTS.", flask.request.host, host)
            flask.abort(400)
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: portal
spec:
  selector:
    matchLabels:
      app: portal
  template:
    metadata:
      labels:
        app: portal
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: code
          configMap:
            name: portal-code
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
            - name: ALLOWED_HOSTS
              value: portal.example.com,localhost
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
