apiVersion: v1
kind: ConfigMap
metadata: {name: api-code}
data:
  Main.java: |
    public class Main {
      static byte[] index = new byte[100_000_000];

      public static void main(String[] args) throws Exception {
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
          env: [{name: JAVA_TOOL_OPTIONS, value: -Xmx48m}]
          resources: {limits: {memory: 512Mi}}
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 3}
          volumeMounts: [{name: files, mountPath: /srv}]
      volumes: [{name: files, configMap: {name: api-code}}]
