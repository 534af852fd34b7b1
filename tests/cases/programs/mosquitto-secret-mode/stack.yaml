apiVersion: v1
kind: Secret
metadata:
  name: mqtt-users
stringData:
  passwd: |
    sensor:$6$c2FsdHNhbHRzYWx0$b2U4mvKUVoLdXI4rBcA/VSUL8wo0MWcxKijaVA2PvzS4OnaQEodRuf3lObWn+EKNGBaRZUtJojrLLV/9sgQhJQ==
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: mqtt-conf
data:
  mosquitto.conf: |
    listener 1883
    allow_anonymous false
    password_file /mosquitto/auth/passwd
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mqtt
spec:
  selector:
    matchLabels:
      app: mqtt
  template:
    metadata:
      labels:
        app: mqtt
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsUser: 10001
      volumes:
        - name: conf
          configMap:
            name: mqtt-conf
        - name: auth
          secret:
            secretName: mqtt-users
            defaultMode: 256
      containers:
        - name: mosquitto
          image: registry.lab/mosquitto:1
          command:
            - mosquitto
            - -c
            - /mosquitto/config/mosquitto.conf
          ports:
            - containerPort: 1883
          readinessProbe:
            tcpSocket:
              port: 1883
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: conf
              mountPath: /mosquitto/config
            - name: auth
              mountPath: /mosquitto/auth
