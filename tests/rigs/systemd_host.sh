#!/bin/bash
# One Debian host with systemd and sshd, inside a box whose folder is the working directory.
#
#   systemd_host.sh connect NAME ADDRESS        give it a cable to the bridge
#   systemd_host.sh disk NAME ROOT              give it a fresh disk over ROOT, in place of any that it has
#   systemd_host.sh boot NAME REPOSITORY        run it until it is powered off
#   systemd_host.sh cut NAME                    pull the plug: nothing shuts down, and no peer is told
set -euo pipefail

action=$1 name=$2
disk=$PWD/$name/disk

case $action in
  disk)
    if [[ -d $name ]]; then umount "$disk" && rm -rf --one-file-system "$name"; fi
    mkdir -p "$name"/{upper,work,disk}
    mount -t overlay overlay -o "lowerdir=$3,upperdir=$PWD/$name/upper,workdir=$PWD/$name/work" "$disk"
    echo "$name" >"$disk/etc/hostname"
    echo "127.0.0.1 localhost $name" >"$disk/etc/hosts"
    : >"$disk/etc/machine-id"
    echo "deb [trusted=yes] file:/srv/apt ./" >"$disk/etc/apt/sources.list"
    install -D -m 600 key.pub "$disk/root/.ssh/authorized_keys"
    ;;
  connect)
    ip netns add "$name"
    ip link add "$name" master hosts type veth peer name eth0 netns "$name"
    ip -n "$name" address add "$3/24" dev eth0
    ip -n "$name" link set eth0 up
    ip -n "$name" link set lo up
    ;;
  boot)
    ip link set "$name" up
    # The box runs no systemd, so each boot gets its cgroups by hand.
    for hierarchy in systemd unified; do
      cgroup=$(mktemp -d -p "/sys/fs/cgroup/$hierarchy" "$name.XXXX")
      chmod 755 "$cgroup"
      echo $$ >"$cgroup/cgroup.procs"
    done
    echo $$ >"$name/pid"
    exec systemd-nspawn --boot --directory "$disk" --machine "$name" --register=no --keep-unit \
      --network-namespace-path="/run/netns/$name" --resolv-conf=off --timezone=off --link-journal=no \
      --console=read-only --bind-ro="$3:/srv/apt"
    ;;
  cut)
    ip link set "$name" down
    # The host's PID 1 is nspawn's only child, and takes every other process with it.
    kill -KILL "$(pgrep --parent "$(<"$name/pid")")"
    ;;
esac
