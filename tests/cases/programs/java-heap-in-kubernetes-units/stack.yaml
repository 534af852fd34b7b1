apiVersion: v1
kind: ConfigMap
metadata:
  name: reports-code
data:
  Main.java: |
    public class Main {
      public static void main(String[] args) throws Exception {
        var server = com.sun.net.httpserver.HttpServer.create(new java.net.InetSocketAddress(8080), 0);
        server.createContext("/", x -> { x.sendResponseHeaders(200, -1); x.close(); });
        server.start();
      }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
spec:
  selector:
    matchLabels:
      app: reports
  template:
    metadata:
      labels:
        app: reports
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: code
          configMap:
            name: reports-code
      containers:
        - name: app
          image: registry.lab/java:1
          command:
            - java
            - /srv/Main.java
          env:
            - name: JAVA_TOOL_OPTIONS
              value: -XX:TieredStopAtLevel=1 -Xmx96Mi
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
          resources:
            limits:
              memory: 256Mi
