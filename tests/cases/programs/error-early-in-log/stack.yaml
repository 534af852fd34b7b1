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
kind: ConfigMap
metadata:
  name: schema-sql
data:
  schema.sql: |
    begin;
    create table orders (id int, placed timestampz);
    \ir seed.sql
    commit;
  seed.sql: |
    insert into orders values (0);
    insert into orders values (1);
    insert into orders values (2);
    insert into orders values (3);
    insert into orders values (4);
    insert into orders values (5);
    insert into orders values (6);
    insert into orders values (7);
    insert into orders values (8);
    insert into orders values (9);
    insert into orders values (10);
    insert into orders values (11);
    insert into orders values (12);
    insert into orders values (13);
    insert into orders values (14);
    insert into orders values (15);
    insert into orders values (16);
    insert into orders values (17);
    insert into orders values (18);
    insert into orders values (19);
    insert into orders values (20);
    insert into orders values (21);
    insert into orders values (22);
    insert into orders values (23);
    insert into orders values (24);
    insert into orders values (25);
    insert into orders values (26);
    insert into orders values (27);
    insert into orders values (28);
    insert into orders values (29);
    insert into orders values (30);
    insert into orders values (31);
    insert into orders values (32);
    insert into orders values (33);
    insert into orders values (34);
    insert into orders values (35);
    insert into orders values (36);
    insert into orders values (37);
    insert into orders values (38);
    insert into orders values (39);
    insert into orders values (40);
    insert into orders values (41);
    insert into orders values (42);
    insert into orders values (43);
    insert into orders values (44);
    insert into orders values (45);
    insert into orders values (46);
    insert into orders values (47);
    insert into orders values (48);
    insert into orders values (49);
    insert into orders values (50);
    insert into orders values (51);
    insert into orders values (52);
    insert into orders values (53);
    insert into orders values (54);
    insert into orders values (55);
    insert into orders values (56);
    insert into orders values (57);
    insert into orders values (58);
    insert into orders values (59);
    insert into orders values (60);
    insert into orders values (61);
    insert into orders values (62);
    insert into orders values (63);
    insert into orders values (64);
    insert into orders values (65);
    insert into orders values (66);
    insert into orders values (67);
    insert into orders values (68);
    insert into orders values (69);
    insert into orders values (70);
    insert into orders values (71);
    insert into orders values (72);
    insert into orders values (73);
    insert into orders values (74);
    insert into orders values (75);
    insert into orders values (76);
    insert into orders values (77);
    insert into orders values (78);
    insert into orders values (79);
    insert into orders values (80);
    insert into orders values (81);
    insert into orders values (82);
    insert into orders values (83);
    insert into orders values (84);
    insert into orders values (85);
    insert into orders values (86);
    insert into orders values (87);
    insert into orders values (88);
    insert into orders values (89);
    insert into orders values (90);
    insert into orders values (91);
    insert into orders values (92);
    insert into orders values (93);
    insert into orders values (94);
    insert into orders values (95);
    insert into orders values (96);
    insert into orders values (97);
    insert into orders values (98);
    insert into orders values (99);
    insert into orders values (100);
    insert into orders values (101);
    insert into orders values (102);
    insert into orders values (103);
    insert into orders values (104);
    insert into orders values (105);
    insert into orders values (106);
    insert into orders values (107);
    insert into orders values (108);
    insert into orders values (109);
    insert into orders values (110);
    insert into orders values (111);
    insert into orders values (112);
    insert into orders values (113);
    insert into orders values (114);
    insert into orders values (115);
    insert into orders values (116);
    insert into orders values (117);
    insert into orders values (118);
    insert into orders values (119);
    insert into orders values (120);
    insert into orders values (121);
    insert into orders values (122);
    insert into orders values (123);
    insert into orders values (124);
    insert into orders values (125);
    insert into orders values (126);
    insert into orders values (127);
    insert into orders values (128);
    insert into orders values (129);
    insert into orders values (130);
    insert into orders values (131);
    insert into orders values (132);
    insert into orders values (133);
    insert into orders values (134);
    insert into orders values (135);
    insert into orders values (136);
    insert into orders values (137);
    insert into orders values (138);
    insert into orders values (139);
    insert into orders values (140);
    insert into orders values (141);
    insert into orders values (142);
    insert into orders values (143);
    insert into orders values (144);
    insert into orders values (145);
    insert into orders values (146);
    insert into orders values (147);
    insert into orders values (148);
    insert into orders values (149);
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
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
              psql -h db -U postgres -f /sql/schema.sql
              psql -h db -U postgres -c 'analyze orders'
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: db-admin
                  key: password
          volumeMounts:
            - name: sql
              mountPath: /sql
      volumes:
        - name: sql
          configMap:
            name: schema-sql
