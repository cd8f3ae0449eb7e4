#!/bin/bash
# Makes a Samba domain in an empty folder, and runs its LDAP service alone, on one loopback address, until
# it is stopped. It needs root, and Debian's samba-ad-dc, samba-ad-provision, samba-dsdb-modules and
# samba-vfs-modules. The tests find it through MSMQ_TEST_SAMBA=FOLDER. It never syncs, since a busy disk
# could hold up an answer for longer than a lookup waits.
set -euo pipefail
folder=$1 address=${2:-127.0.38.9}

if [ ! -e "$folder/url" ]; then
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=dc -addext "subjectAltName=IP:$address" \
    -keyout "$folder/key.pem" -out "$folder/ca.pem" 2>/dev/null
  (umask 077 && echo "Aa1-$(openssl rand -hex 12)" >"$folder/password")
  samba-tool domain provision --quiet --configfile=/dev/null --targetdir="$folder" --server-role=dc --dns-backend=NONE \
    --realm=MSMQ.TEST --domain=MSMQ --host-name=dc --host-ip="$address" --adminpass="$(cat "$folder/password")" \
    --option="server services=ldap" --option="interfaces=$address/8" --option="bind interfaces only=yes" \
    --option="vfs objects=dfs_samba4 acl_xattr xattr_tdb" --option="log file=$folder/log" \
    --option="ldb:nosync=true" --option="pid directory=$folder" --option="ncalrpc dir=$folder/ncalrpc" \
    --option="tls keyfile=$folder/key.pem" --option="tls certfile=$folder/ca.pem" --option="tls cafile=" >"$folder/provision.log" 2>&1 ||
    { cat "$folder/provision.log" >&2 && exit 1; }
  echo "ldaps://$address" >"$folder/url"
fi
exec samba --foreground --no-process-group --model=single --configfile="$folder/etc/smb.conf"
