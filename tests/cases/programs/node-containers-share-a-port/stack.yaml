apiVersion: v1
kind: ConfigMap
metadata:
  name: chat-env
data:
  PORT: '3000'
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: chat-code
data:
  server.js: |
    require("http").createServer((req, res) => res.end("ok")).listen(process.env.PORT, () => console.log("chat is up"));
  metrics.js: |
    require("http").createServer((req, res) => res.end("up 1\n")).listen(process.env.PORT || 9100, () => console.log("exporter is up"));
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chat
spec:
  selector:
    matchLabels:
      app: chat
  template:
    metadata:
      labels:
        app: chat
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: code
          configMap:
            name: chat-code
      containers:
        - name: server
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
          envFrom:
            - configMapRef:
                name: chat-env
        - name: metrics
          image: registry.lab/node:1
          command:
            - node
            - /srv/metrics.js
          ports:
            - containerPort: 9100
          readinessProbe:
            httpGet:
              path: /metrics
              port: 9100
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: code
              mountPath: /srv
          envFrom:
            - configMapRef:
                name: chat-env
