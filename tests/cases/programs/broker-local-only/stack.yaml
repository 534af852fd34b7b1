apiVersion: v1
kind: Service
metadata: {name: broker}
spec:
  selector: {app: broker}
  ports: [{port: 1883}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: broker}
spec:
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: broker
          image: registry.lab/mosquitto:1
          command: [mosquitto]
          ports: [{containerPort: 1883}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sensor}
spec:
  selector:
    matchLabels: {app: sensor}
  template:
    metadata:
      labels: {app: sensor}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: sensor
          image: registry.lab/mosquitto:1
          command: [sh, -ec, 'mosquitto_pub -h broker -t hello -m 1; exec httpd -f -p 8080']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3}
