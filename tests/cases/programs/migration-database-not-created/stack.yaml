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
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        app: migrate
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      initContainers:
        - name: wait-for-db
          image: registry.lab/postgres:1
          command:
            - sh
            - -c
            - until pg_isready -h db -U postgres; do sleep 2; done
      containers:
        - name: psql
          image: registry.lab/postgres:1
          command:
            - psql
            - -v
            - ON_ERROR_STOP=1
            - -c
            - create table if not exists items (id serial primary key)
          env:
            - name: PGHOST
              value: db
            - name: PGUSER
              value: postgres
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: db-admin
                  key: password
            - name: PGDATABASE
              value: inventory
