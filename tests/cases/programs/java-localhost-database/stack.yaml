apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  selector: {app: db}
  ports: [{port: 5432}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db}
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: db
          image: registry.lab/postgres:1
          command: [start-postgres]
          env: [{name: POSTGRES_PASSWORD, value: example-one}]
          readinessProbe: {tcpSocket: {port: 5432}, periodSeconds: 3}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: api-env}
data:
  JDBC_URL: jdbc:postgresql://localhost:5432/postgres
---
apiVersion: v1
kind: ConfigMap
metadata: {name: api-code}
data:
  Main.java: |
    public class Main {
      public static void main(String[] args) throws Exception {
        try {
          java.sql.DriverManager.getConnection(System.getenv("JDBC_URL"), "postgres", System.getenv("DB_PASSWORD"));
        } catch (java.sql.SQLException error) {
          throw new IllegalStateException("Failed to initialize the pool", error);
        }
        for (var server = new java.net.ServerSocket(8080); ; ) server.accept().close();
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: api
          image: registry.lab/java:1
          command: [java, -XX:TieredStopAtLevel=1, -XX:+UseSerialGC, -cp, /usr/share/java/postgresql.jar, /srv/Main.java]
          env: [{name: DB_PASSWORD, value: example-one}]
          envFrom: [{configMapRef: {name: api-env}}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3}
          volumeMounts: [{name: files, mountPath: /srv}]
      volumes: [{name: files, configMap: {name: api-code}}]
