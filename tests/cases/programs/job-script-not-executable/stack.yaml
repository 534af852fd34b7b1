apiVersion: v1
kind: ConfigMap
metadata:
  name: seed-scripts
data:
  seed.py: |
    #!/usr/bin/python3
    print("seeded 12 rows")
---
apiVersion: batch/v1
kind: Job
metadata:
  name: seed
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        app: seed
    spec:
      terminationGracePeriodSeconds: 1
      restartPolicy: Never
      volumes:
        - name: scripts
          configMap:
            name: seed-scripts
      containers:
        - name: seed
          image: registry.lab/python:1
          command:
            - /scripts/seed.py
          volumeMounts:
            - name: scripts
              mountPath: /scripts
