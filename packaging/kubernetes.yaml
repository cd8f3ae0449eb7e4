# One queue manager with its state on a volume. This file has not been applied to a cluster by the project's tests.
# Set the image, "allow" and "host", then:
#   kubectl create secret tls msmq-tls --cert cert.pem --key key.pem
#   kubectl apply -f kubernetes.yaml
# For Prometheus, which scrapes /metrics on the service msmq-api:
#   kubectl exec msmq-0 -- msmq token create prometheus --metrics-only
apiVersion: v1
kind: ConfigMap
metadata:
  name: msmq
data:
  msmq.yaml: |
    allow: [192.0.2.0/24]   # the Windows hosts
    host: 198.51.100.10     # the address at which they reach the service msmq
    http: 0.0.0.0:8443
    tls-cert: /etc/msmq-tls/tls.crt
    tls-key: /etc/msmq-tls/tls.key
    quota: 8GiB             # below the volume's size
    log-format: json
    queues:
      - orders
---
apiVersion: v1
kind: Service
metadata:
  name: msmq
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local # keeps the senders' addresses, which "allow" and acknowledgments need
  selector: {app: msmq}
  ports:
    - {name: msmq, port: 1801}
---
apiVersion: v1
kind: Service
metadata:
  name: msmq-api
spec:
  clusterIP: None
  selector: {app: msmq}
  ports:
    - {name: https, port: 8443}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: msmq
spec:
  serviceName: msmq-api
  replicas: 1 # exactly-once delivery needs one queue manager behind an address
  selector:
    matchLabels: {app: msmq}
  template:
    metadata:
      labels: {app: msmq}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would add MSMQ_* variables
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: msmq
          image: msmq:latest # built from the Dockerfile beside this file
          imagePullPolicy: IfNotPresent
          args: [serve, --config, /etc/msmq/msmq.yaml]
          ports:
            - {name: msmq, containerPort: 1801}
            - {name: https, containerPort: 8443}
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/msmq, readOnly: true}
            - {name: tls, mountPath: /etc/msmq-tls, readOnly: true}
      volumes:
        - name: config
          configMap: {name: msmq}
        - name: tls
          secret: {secretName: msmq-tls}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
