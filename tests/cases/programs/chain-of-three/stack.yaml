apiVersion: v1
kind: ConfigMap
metadata:
  name: cache-conf
data:
  redis.conf: |
    dir /data
    protected-mode no
    maxmemory 100Mi
---
apiVersion: v1
kind: Service
metadata:
  name: cache
spec:
  selector:
    app: cache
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
            - /etc/redis/redis.conf
          ports:
            - containerPort: 6379
          readinessProbe:
            tcpSocket:
              port: 6379
            periodSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/redis
      volumes:
        - name: conf
          configMap:
            name: cache-conf
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector:
    app: api
  ports:
    - port: 8000
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: api-code
data:
  main.py: |
    import flask
    import redis

    redis.Redis("cache", socket_connect_timeout=3).ping()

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
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy-conf
data:
  default.conf: |
    server {
      listen 8080;
      location / { proxy_pass http://api:8000; }
    }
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
              path: /health
              port: 8080
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/nginx/conf.d
      volumes:
        - name: conf
          configMap:
            name: proxy-conf
