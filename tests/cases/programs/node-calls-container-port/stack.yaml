apiVersion: v1
kind: Service
metadata:
  name: catalog
spec:
  selector:
    app: catalog
  ports:
    - port: 80
      targetPort: 8080
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
spec:
  selector:
    matchLabels:
      app: catalog
  template:
    metadata:
      labels:
        app: catalog
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: nginx
          image: registry.lab/nginx:1
          command:
            - nginx
            - -g
            - daemon off;
          ports:
            - containerPort: 8080
          readinessProbe:
            httpGet:
              path: /
              port: 8080
            periodSeconds: 3
            timeoutSeconds: 3
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: storefront-code
data:
  server.js: |
    const http = require("http");
    const req = http.get(process.env.CATALOG_URL, { timeout: 3000 }, (res) => {
      res.resume();
      req.setTimeout(0);
      http.createServer((_, out) => out.end("ok")).listen(3000);
    });
    req.on("timeout", () => req.destroy(new Error(`request to ${process.env.CATALOG_URL} timed out`)));
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
spec:
  selector:
    matchLabels:
      app: storefront
  template:
    metadata:
      labels:
        app: storefront
    spec:
      terminationGracePeriodSeconds: 1
      volumes:
        - name: code
          configMap:
            name: storefront-code
      containers:
        - name: app
          image: registry.lab/node:1
          command:
            - node
            - /srv/server.js
          env:
            - name: CATALOG_URL
              value: http://catalog:8080/
          ports:
            - containerPort: 3000
          readinessProbe:
            httpGet:
              path: /
              port: 3000
            periodSeconds: 3
            timeoutSeconds: 3
          volumeMounts:
            - name: code
              mountPath: /srv
