apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: shop
          image: registry.lab/node:1
          command: [node, -e, 'require("http").createServer((q, r) => r.end("ok")).listen(3000, "localhost")']
          readinessProbe: {tcpSocket: {port: 3000}, periodSeconds: 3}
