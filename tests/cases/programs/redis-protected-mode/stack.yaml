apiVersion: v1
kind: ConfigMap
metadata:
  name: cache-conf
data:
  redis.conf: |
    bind 0.0.0.0
    protected-mode yes
    dir /data
    maxmemory 32mb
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
      volumes:
        - name: conf
          configMap:
            name: cache-conf
      containers:
        - name: redis
          image: registry.lab/redis:1
          command:
            - redis-server
            - /etc/redis/redis.conf
          ports:
            - containerPort: 6379
          readinessProbe:
            exec:
              command:
                - redis-cli
                - ping
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /etc/redis
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  selector:
    matchLabels:
      app: worker
  template:
    metadata:
      labels:
        app: worker
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: worker
          image: registry.lab/redis:1
          command:
            - sh
            - -ec
            - |
              redis-cli -e -h cache set worker:started 1
              touch /tmp/ready
              exec sleep 3600
          readinessProbe:
            exec:
              command:
                - test
                - -f
                - /tmp/ready
            periodSeconds: 3
            timeoutSeconds: 3
