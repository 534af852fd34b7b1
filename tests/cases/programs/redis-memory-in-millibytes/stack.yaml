apiVersion: v1
kind: Service
metadata:
  name: sessions
spec:
  selector:
    app: sessions
  ports:
    - port: 6379
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sessions
spec:
  selector:
    matchLabels:
      app: sessions
  template:
    metadata:
      labels:
        app: sessions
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
          resources:
            limits:
              memory: 128m
