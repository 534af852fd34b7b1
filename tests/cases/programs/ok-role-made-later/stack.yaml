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
apiVersion: v1
kind: Secret
metadata:
  name: api-login
stringData:
  password: example-two
---
apiVersion: batch/v1
kind: Job
metadata:
  name: make-role
spec:
  backoffLimit: 1
  template:
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      containers:
        - name: psql
          image: registry.lab/postgres:1
          command:
            - sh
            - -c
            - |
              until pg_isready -q -h db; do sleep 1; done
              sleep 25
              psql -h db -U postgres -c "create role shop login password '$SHOP_PASSWORD'"
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: db-admin
                  key: password
            - name: SHOP_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: api-login
                  key: password
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: api-code
data:
  main.py: |
    import flask
    import os
    import sqlalchemy

    url = "postgresql://shop:%s@db/postgres" % os.environ["DB_PASSWORD"]
    sqlalchemy.create_engine(url).connect().execute(sqlalchemy.text("select 1"))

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
          env:
            - name: DB_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: api-login
                  key: password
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
