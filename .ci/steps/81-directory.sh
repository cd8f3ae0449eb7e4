# The LDAP back end against Samba's Active Directory, in a temporary domain on loopback. It needs root.
source .ci/lib.sh

need_apt samba-ad-dc samba-ad-provision samba-dsdb-modules samba-vfs-modules ldb-tools openssl
folder=$(mktemp -d)
address=127.38.$((RANDOM % 250)).1
bash directory/ldap/testdata/samba.sh "$folder" "$address" </dev/null >"$folder/output" 2>&1 &
samba=$!
trap 'kill "$samba" 2>/dev/null || true; wait "$samba" || true; rm -rf "$folder"' EXIT

await_server "$samba" 300 "$address/636" "$folder/output" "$folder/log"
# Loading the queues into Samba alone takes over a minute of processor time.
MSMQ_TEST_REQUIRE=1 MSMQ_TEST_SAMBA=$folder MSMQ_TEST_QUEUES=10000 go test -count=1 -timeout 15m ./directory/...
