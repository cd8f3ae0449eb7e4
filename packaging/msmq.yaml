# Every flag of "msmq serve --help" is a key here. Check a change with:
#   msmq serve --check --config /etc/msmq/msmq.yaml

# Only this machine can connect. To let other hosts in, listen on 0.0.0.0:1801 and list them.
listen: 127.0.0.1:1801
#allow: [192.0.2.20, 10.0.0.0/8]

# The HTTP API, console, metrics and probes. The first token is the file "token" in the data directory.
# Give Prometheus a token of its own: msmq token create prometheus --metrics-only
#http: 127.0.0.1:8080

#quota: 10GiB

queues:
#  - orders
#  - name: payments
#    transactional: true
#    retry-limit: 5
