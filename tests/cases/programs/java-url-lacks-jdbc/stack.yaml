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
  name: billing-db
stringData:
  url: postgres://db:5432/postgres
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: billing-code
data:
  Main.java: |
    public class Main {
      public static void main(String[] args) throws Exception {
        java.sql.DriverManager.getConnection(System.getenv("DATABASE_URL"), "postgres", System.getenv("DATABASE_PASSWORD")).close();
        var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(8080), 0);
        server.createContext("/", x -> { x.sendResponseHeaders(200, -1); x.close(); });
        server.start();
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: billing
spec:
  selector:
    matchLabels:
      app: billing
  template:
    metadata:
      labels:
        app: billing
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: code
          configMap:
            name: billing-code
      containers:
        - name: app
          image: registry.lab/java:1
          command:
            - java
            - -Xmx64m
            - -XX:TieredStopAtLevel=1
            - -cp
            - /usr/share/java/postgresql.jar
            - /srv/Main.java
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: billing-db
                  key: url
            - name: DATABASE_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: db-admin
                  key: password
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /
              port: 8080
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: code
              mountPath: /srv
