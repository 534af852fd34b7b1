apiVersion: v1
kind: Secret
metadata:
  name: db-admin
stringData:
  password: example-one
---
apiVersion: v1
kind: Service
metadata:
  name: db
spec:
  selector:
    app: db
  ports:
    - port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  serviceName: db
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
    spec:
      terminationGracePeriodSeconds: 1
      initContainers:
        - name: disk
          image: registry.lab/busybox:1
          command:
            - mkdir
            - -p
            - /disk/lost+found
          volumeMounts:
            - name: data
              mountPath: /disk
      volumes:
        - name: data
          emptyDir: {}
      containers:
        - name: postgres
          image: registry.lab/postgres:1
          command:
            - start-postgres
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: db-admin
                  key: password
            - name: PGDATA
              value: /pgdata
          ports:
            - containerPort: 5432
          readinessProbe:
            exec:
              command:
                - pg_isready
                - -h
                - 127.0.0.1
                - -U
                - postgres
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: data
              mountPath: /pgdata
