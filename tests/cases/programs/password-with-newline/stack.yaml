apiVersion: v1
kind: Secret
metadata: {name: worker-login}
data: {password: ZXhhbXBsZS1vbmUK}
---
apiVersion: v1
kind: Service
metadata: {name: cache}
spec:
  selector: {app: cache}
  ports: [{port: 6379}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cache}
spec:
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: cache
          image: registry.lab/redis:1
          command: [redis-server, --dir, /data, --protected-mode, 'no', --requirepass, example-one]
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 3}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: worker
          image: registry.lab/redis:1
          command: [sh, -ec, 'redis-cli -e -h cache ping; exec httpd -f -p 8080']
          env: [{name: REDISCLI_AUTH, valueFrom: {secretKeyRef: {name: worker-login, key: password}}}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3}
