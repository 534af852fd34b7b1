# What known errors mean. A record is tried against every entry, and the earlier entry counts for more.
#
#   problem    what the error means; the rules then look for the reason in the pod and the cluster
#   patterns   regular expressions, in any letter case; one must match. Named groups are what it finds
#   within     words that the record must also hold, its frames included
#   advice     what to say when the pod's spec adds nothing
#   example    what the program under `from` really printed. It is the entry's test, with `finds`
#   also       other programs' wordings, which must match too. These are model-written, not captured

# --- Claims about the cluster

- problem: escalation
  patterns: ['user "system:serviceaccount:(?P<namespace>[^:"]+):(?P<account>[^"]+)".*attempting to grant']
  from: kube-apiserver 1.34
  example: |
    Error from server (Forbidden): roles.rbac.authorization.k8s.io "q" is forbidden: user "system:serviceaccount:shop:operator" (groups=["system:serviceaccounts" "system:serviceaccounts:shop" "system:authenticated"]) is attempting to grant RBAC permissions not currently held:
    {APIGroups:[""], Resources:["pods"], Verbs:["get"]}
  finds: {account: operator}

- problem: denied
  patterns:
    - '(?:"(?P<name>[^" ]+)" is forbidden: )?user "system:serviceaccount:(?P<namespace>[^:"]+):(?P<account>[^"]+)" cannot (?P<verb>[a-z]+) resource "(?P<resource>[^"]+)" in API group "(?P<group>[^"]*)"(?: in the namespace "(?P<place>[^"]+)")?'
  from: kube-apiserver 1.34
  example: |
    Error from server (Forbidden): secrets is forbidden: User "system:serviceaccount:default:operator" cannot list resource "secrets" in API group "" in the namespace "default"
  finds: {account: operator, verb: list, resource: secrets, place: default}

- problem: webhook-down
  patterns: ['failed calling webhook|conversion webhook for']
  from: kube-apiserver 1.34
  example: |
    error: failed to create configmap: Internal error occurred: failed calling webhook "check.shop.example.com": failed to call webhook: Post "https://hooks.shop.svc:443/?timeout=2s": service "hooks" not found

- problem: missing-kind
  patterns:
    - 'no matches for kind "(?P<name>[^"]+)" in (?:versions? \[?|group )"(?P<group>[^"/]*)'
    - 'no matches for (?P<group>[a-z0-9.-]+)/[a-z0-9]*, (?:Resource|Kind)=(?P<name>[a-z0-9]*)'
    - '(?:requested resource \([a-z]+ |have a resource type ")(?P<name>[a-z0-9-]+)(?:\.(?P<group>[a-z0-9.-]+))?'
    - 'customresourcedefinitions?\.apiextensions\.k8s\.io "(?P<name>[^".]+)\.(?P<group>[^"]+)" not found'
  from: kubectl 1.34
  example: |
    error: resource mapping not found for name: "a" namespace: "" from "STDIN": no matches for kind "Issuer" in version "cert-manager.io/v1"
  finds: {name: Issuer, group: cert-manager.io}

- problem: missing-object
  patterns: ['(?P<kind>namespace|secret|configmap)s? ["''](?P<name>[a-z0-9.-]+)["''] not found']
  from: kubectl 1.34
  example: 'Error from server (NotFound): secrets "login" not found'
  finds: {kind: secret, name: login}

# --- Variables. A name in capitals is one only where the words or the frames say so.

- problem: missing-variable
  patterns: ['KeyError: ''(?P<name>\w+)''']
  within: environ
  from: Python 3.11
  example: |
    Traceback (most recent call last):
      File "/srv/main.py", line 4, in <module>
        url = os.environ["DATABASE_URL"]
              ~~~~~~~~~~^^^^^^^^^^^^^^^^
      File "<frozen os>", line 679, in __getitem__
    KeyError: 'DATABASE_URL'
  finds: {name: DATABASE_URL}

- problem: missing-variable
  patterns: ['KeyError: ''(?P<name>\w+)''']
  within: <frozen os>
  from: Python 3.11
  example: |
    Traceback (most recent call last):
      File "<string>", line 1, in <module>
      File "<frozen os>", line 679, in __getitem__
    KeyError: 'API_URL'
  finds: {name: API_URL}

- problem: missing-variable
  patterns:
    - '(?P<name>\w+): (?:unbound variable|parameter (?:null or )?not set)'
    - '(?:missing|required|undefined|unset|must (?:set|specify|provide)|please set|could not resolve).{0,24}(?:\benv\b|env.?var\w*|environment variables?|variable|required key|placeholder)\W{1,4}(?P<name>(?-i:[A-Z][A-Z0-9_]{2,}))\b'
    - '(?:\benv\b|env.?var\w*|variable|required key|\$)\W{0,4}(?P<name>(?-i:[A-Z][A-Z0-9_]{2,}))\b.{0,24}(?:not (?:set|found|defined|present|provided)|n''t set|unset|empty|missing|required|must be)'
    - '\b(?P<name>(?-i:[A-Z][A-Z0-9_]{2,}))\W{1,2}(?:environment variable|env.?var\w*|env\b).{0,16}(?:not (?:set|found|defined|present|provided)|n''t set|unset|empty|missing|required|must be)'
    - '(?:^|[\s"''=`])(?P<name>(?-i:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+))["''`]? (?:must be (?:set|provided|specified|defined)|(?:is |was )?not set|isn''t set|(?:is )?unset|is (?:required|empty|missing)|(?:must not|cannot) be empty)'
    - '(?:must|need to|please) (?:set|specify) (?P<name>(?-i:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+))'
    - '(?:variable|\benv\b).{0,16}(?:not set|missing|required|is empty).{0,16}[\s=:"''](?P<name>(?-i:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+))'
  from: BusyBox 1.35
  example: 'sh: API_URL: parameter not set'
  finds: {name: API_URL}
  also:
    - 'run.sh: line 3: API_URL: unbound variable'
    - ERROR API_URL must be set
    - required key API_URL missing value
    - 'Failed to get namespace: API_URL unset or empty in environment'
    - 'Missing required environment variable: API_URL'
    - 'Error: the API_URL environment variable is required'
    - 'Could not resolve placeholder ''API_URL'' in value'
    - 'level=error msg="variable is not set" name=API_URL'

# --- Reaching another program

- problem: login-rejected
  patterns:
    - '(?:authentication failed|access denied|login failed) for user ["'']?(?P<user>[\w.@-]+)'
    - 'role "(?P<user>[^"]+)" does not exist'
    - 'wrongpass|authentication fail|auth failed|(?:invalid|wrong|incorrect|bad) (?:user ?name or |username.)?(?:password|credentials)|access_refused|not authori[sz]ed\.|authorization violation'
  from: PostgreSQL 15
  example: |
    psycopg2.OperationalError: connection to server at "db" (10.96.45.93), port 5432 failed: FATAL:  password authentication failed for user "postgres"
  finds: {user: postgres}
  also: ['ERROR 1045 (28000): Access denied for user ''postgres''@''10.0.0.7'' (using password: YES)']

- problem: login-required
  patterns: ['noauth |authentication required|no password (?:was )?(?:supplied|provided)|requires authentication']
  from: Redis 7.0
  example: NOAUTH Authentication required.
  also: ['psql: error: connection to server failed: fe_sendauth: no password supplied']

- problem: local-only
  patterns: ['running in protected mode']
  advice: Give the Redis server a password and this client the same one, or start the server with --protected-mode no.
  from: Redis 7.0
  example: DENIED Redis is running in protected mode because protected mode is enabled and no password is set for the default user.

- problem: host-rejected
  patterns: ['invalid (?:http_)?host header|invalid http_host|disallowedhost|blocked hosts?:|\bhost \S+ is not (?:trusted|allowed)']
  from: Flask 2.2, in Django's words
  example: |
    [2026-12-31 07:19:42,586] ERROR in main: Invalid HTTP_HOST header: '10.244.0.51:8000'. You may need to add '10.244.0.51' to ALLOWED_HOSTS.
  also: ['SecurityError: Host ''10.0.0.7:80'' is not trusted.', 'ERROR Blocked hosts: 10.0.0.7:3000']

- problem: bad-url
  patterns: ['no suitable driver found for (?:[^j]|j[^d])']
  advice: JDBC takes only URLs that start with jdbc:, such as jdbc:postgresql://HOST:PORT/DATABASE, with no login before the host.
  from: OpenJDK 17
  example: 'Exception in thread "main" java.sql.SQLException: No suitable driver found for postgres://db:5432/postgres'

- problem: bad-url
  patterns:
    - 'unknown url type|(?:unsupported|unknown|invalid|missing) (?:url |uri |protocol )?scheme|unknown protocol:|no connection adapters were found'
    - 'load plugin: sqlalchemy\.dialects|one of the following schemes'
  advice: Start it with a scheme that the program knows.
  from: Python 3.11
  example: 'urllib.error.URLError: <urlopen error unknown url type: htp>'
  also: ['Get "api:8080/v1": unsupported protocol scheme "api"', 'NoSuchModuleError: Can''t load plugin: sqlalchemy.dialects:postgres']

- problem: unknown-host
  patterns:
    - '(?:lookup |bad address ''|can''t resolve ''?|can''t find |ENOTFOUND |EAI_AGAIN |UnknownHostException: |translate host name "|resolve (?:host|address):? ''?|host not found in (?:upstream )?"|unknown (?:mysql |server )*host ''?)(?P<host>[a-z0-9][\w.-]*)'
    - '(?:host=''|connecting to |connect to \w+ at )(?P<host>[\w.-]+).*(?:name or service not known|failure in name resolution|name does not resolve|no address associated)'
    - 'name or service not known|failure in name resolution|no such host|lookup error'
  from: nginx 1.22
  example: '2026/12/26 09:22:01 [emerg] 1#1: host not found in upstream "backend" in /etc/nginx/conf.d/default.conf:3'
  finds: {host: backend}
  also:
    - 'fatal: dial tcp: lookup backend on 10.96.0.10:53: no such host'
    - 'Error: getaddrinfo ENOTFOUND backend'
    - 'ConnectionError: Error -2 connecting to backend:6379. Name or service not known.'

- problem: refused
  patterns: ['connection refused|econnrefused|connection to \S+ refused|can''t connect to|failed to connect to']
  from: OpenJDK 17 with pgJDBC
  example: |
    org.postgresql.util.PSQLException: Connection to localhost:5432 refused. Check that the hostname and port are correct and that the postmaster is accepting TCP/IP connections.

- problem: other
  patterns: ['x509: |certificate verify failed|pkix path|self.signed certificate|unable to verify the first cert']
  advice: Give it the CA certificate of the server that it calls, or give that server a certificate that is valid for this name.
  from: Python 3.11
  example: |
    urllib.error.URLError: <urlopen error [SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: unable to get local issuer certificate (_ssl.c:992)>

- problem: other
  patterns: ['does not support SSL|SSL is not enabled on the server|wrong version number|HTTP response to HTTPS client']
  advice: It asks for TLS, and the server speaks none on that port. Turn TLS on in the server, or off in this client.
  from: PostgreSQL 15
  example: |
    psql: error: connection to server at "127.0.0.1", port 5432 failed: server does not support SSL, but SSL was required

# --- Listening

- problem: privileged-port
  patterns:
    - '(?:bind|listen).*[: ](?P<port>\d{1,3}|10[01]\d|102[0-3])\b[^/]*(?:permission denied|eacces)'
    - '(?:bind|listen)[^/]*(?:permission denied|eacces)[^/]*:(?P<port>\d{1,3}|10[01]\d|102[0-3])\b'
    - '(?:\bbind|\blisten)[^/]*(?:permission denied|eacces)[^/]*$'
  from: nginx 1.22
  example: '2026/12/26 09:21:06 [emerg] 1#1: bind() to 0.0.0.0:80 failed (13: Permission denied)'
  finds: {port: '80'}
  also: ['Error: listen EACCES: permission denied 0.0.0.0:80', 'listen tcp :80: bind: permission denied']

- problem: port-in-use
  patterns:
    - '[: ](?P<port>\d{2,5})\b\D*(?:\(98: )?(?:address (?:already )?in use|is (?:already )?in use|was already in use)'
    - '(?:address (?:already )?in use|eaddrinuse)(?:.*[: ](?P<port>\d{2,5})\b)?'
  from: Node.js 18
  example: 'Error: listen EADDRINUSE: address already in use :::9000'
  finds: {port: '9000'}
  also: ['[emerg] bind() to 0.0.0.0:9000 failed (98: Address already in use)']

# --- Users and files

- problem: read-only
  patterns: ['read-only file ?system|\berofs\b']
  from: nginx 1.22
  example: '2026/12/26 09:21:51 [emerg] 1#1: mkdir() "/var/lib/nginx/body" failed (30: Read-only file system)'

- problem: refuses-root
  patterns: ['(?:cannot|must not|refusing to|may not) (?:be )?(?:run|start)\w* \w* ?as root|"root" execution']
  from: PostgreSQL 15
  example: |
    initdb: error: cannot be run as root
    initdb: hint: Please log in (using, e.g., "su") as the (unprivileged) user that will own the server process.

- problem: needs-root
  patterns: ['(?:chown|chmod|change permissions|changing \w+ of|set[ug]id|setres[ug]id|setgroups|initgroups|switching to|chroot).*not permitted']
  from: BusyBox 1.35
  example: |
    chown: /var/lib/postgresql/data: Operation not permitted

- problem: wrong-mode
  patterns: ['has (?:invalid permissions|wrong ownership|group or world access)|permissions \S* ?(?:for|on) .* are too open|unprotected private key']
  from: PostgreSQL 15
  example: '2026-12-26 09:18:17.496 UTC [62] FATAL:  data directory "/tmp/d" has invalid permissions'

- problem: not-permitted
  patterns: ['permission denied(?: [^ft]|$|[^ ]| to /)|\beacces\b|AccessDeniedException: /|not writable']
  from: Node.js 18
  example: 'Error: EACCES: permission denied, open ''/etc/x'''
  also: ['PermissionError: [Errno 13] Permission denied: ''/etc/x''']

- problem: not-empty
  patterns: ['lost\+found|exists but is not empty|data directory has files in it']
  from: PostgreSQL 15
  example: |
    initdb: error: directory "/tmp/v" exists but is not empty
    initdb: detail: It contains a lost+found directory, perhaps due to it being a mount point.
    initdb: hint: Using a mount point directly as the data directory is not recommended.

- problem: is-a-folder
  patterns: ['is a directory|\beisdir\b']
  from: Python 3.11
  example: 'IsADirectoryError: [Errno 21] Is a directory: ''/etc'''

- problem: no-space
  patterns: ['no space left|\benospc\b|disk quota exceeded']
  from: Python 3.11
  example: 'OSError: [Errno 28] No space left on device'

- problem: missing-module
  patterns:
    - 'no module named ''?(?P<name>[\w.]+)'
    - 'cannot find (?:module|package) ''(?P<name>[^''/][^'']*)'
    - '(?:ClassNotFoundException: |NoClassDefFoundError: |load main class )(?P<name>[\w./]+)'
    - '(?:cannot load such file -- |loading shared librar\w+:? |can''t locate )(?P<name>[\w./+-]+)'
  from: Python 3.11
  example: 'ModuleNotFoundError: No module named ''yaml'''
  finds: {name: yaml}
  also: ['Error: Cannot find module ''yaml''', 'java.lang.ClassNotFoundException: yaml']

- problem: missing-program
  patterns:
    - '(?:sh|\d|exec): (?P<name>[\w./+-]+) ?: (?:command )?not found'
    - 'exec: "(?P<name>[^"]+)": executable file not found'
    - 'env: (?:can''t execute )?''?(?P<name>[\w.+-]+) ?''?: no such file'
  from: BusyBox 1.35
  example: 'sh: python: not found'
  finds: {name: python}
  also: ['bash: python: command not found', '/start.sh: exec: line 4: python: not found']

- problem: missing-file
  patterns:
    - 'no such file|\benoent\b|FileNotFound|NoSuchFileException|unable to access jarfile|cannot find module ''/'
    - '[\s"''](?:/[\w.-]+)+["'']? (?:does not exist|doesn''t exist|(?:is |was )?not found)'
    - '(?:file|directory|path) (?:does not exist|not found)|unable to open (?:config|database) file'
  from: HAProxy 2.6
  example: |
    [ALERT]    (1) : config : Cannot open configuration file/directory /etc/haproxy/haproxy.cfg : No such file or directory
  also: ['Error: Unable to access jarfile /app/app.jar', 'Error: Cannot find module ''/app/server.js''']

- problem: no-index
  patterns: ['directory index of .* is forbidden|cannot serve directory']
  from: nginx 1.22
  example: |
    2026/12/31 07:18:15 [error] 7#7: *1 directory index of "/var/www/html/" is forbidden, client: 10.244.0.1, server: , request: "GET / HTTP/1.1", host: "10.244.0.44:8080"
  also: ['AH01276: Cannot serve directory /var/www/html/: No matching DirectoryIndex (index.html) found']

- problem: misplaced-line
  patterns: ['not allowed here|cannot occur (?:within|outside)']
  from: nginx 1.22
  example: |
    2026/12/31 07:18:41 [emerg] 1#1: "worker_processes" directive is not allowed here in /etc/nginx/conf.d/nginx.conf:1

- problem: no-final-newline
  patterns: ['missing LF on last line|missing newline (?:at|before) (?:end|EOF)']
  from: HAProxy 2.6
  example: |
    [ALERT]    (1) : config : parsing [/etc/haproxy/haproxy.cfg:12]: Missing LF on last line, file might have been truncated at position 18.

# --- The program's own limits and settings

- problem: heap-full
  patterns: ['JavaScript heap out of memory']
  advice: Raise the heap limit with --max-old-space-size, in NODE_OPTIONS.
  from: Node.js 18
  example: 'FATAL ERROR: Reached heap limit Allocation failed - JavaScript heap out of memory'

- problem: heap-full
  patterns: ['OutOfMemoryError: (?:Java heap|GC overhead)']
  advice: Raise the heap limit with -Xmx or -XX:MaxRAMPercentage, in JAVA_TOOL_OPTIONS. By default it is a quarter of the container's memory.
  from: OpenJDK 17
  example: 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space'

- problem: other
  patterns: ['WORKER TIMEOUT']
  advice: gunicorn ends a worker that takes longer than its --timeout (30 s unless set) to load or to answer. Raise that.
  from: gunicorn 20.1
  example: '[2026-12-26 09:18:09 +0000] [50] [CRITICAL] WORKER TIMEOUT (pid:54)'

- problem: bad-flag
  patterns:
    - '(?:unknown|unrecognized|invalid|illegal|bad|no such|unexpected) (?:long |short |shorthand |VM )?(?:flag|option|argument)s?:? ["''`]?(?P<name>-*\w[\w.+:-]*\w)'
    - 'flag provided but not defined: (?P<name>[\w.-]+)'
  from: CoreDNS, with Go's flag package
  example: 'flag provided but not defined: -fast'
  finds: {name: -fast}
  also: ['node: bad option: -fast', 'app: error: unrecognized arguments: -fast']

- problem: bad-value
  patterns: ['invalid|illegal|malformed|unknown|unrecognized|unsupported|unexpected|not (?:a )?valid|does not exist|must be|should be|(?:not|to|cannot) (?:parse|convert)|parsing|syntax ?error|FormatException|ValueError|RangeError|DecodeError|unmarshal|expected|(?:failed|unable) to find|(?:cannot|can''t|could not) find']
  from: Python 3.11
  example: 'ValueError: invalid literal for int() with base 10: ''8080x'''
