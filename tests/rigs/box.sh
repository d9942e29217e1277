#!/bin/bash
# A sealed set of namespaces for a rig's daemons: a network with no way out, and its own mounts, processes and cgroups.
#
#   box.sh hold FOLDER            make the box, print a line, and keep it until standard input closes
#   box.sh enter FOLDER CMD...    run a command in it
#
# FOLDER holds the box's state and gives it its name. Because the box hangs on a pipe, it also ends when its owner is killed.
set -euo pipefail

action=$1 folder=$2
shift 2
name=${folder##*/}

join_cgroups() {
  while read -r cgroup; do echo "$BASHPID" >"$cgroup/cgroup.procs"; done <"$folder/cgroups"
}

# Below the caller's own cgroups, so that its limits still hold.
make_cgroups() {
  while IFS=: read -r _ controller path; do
    controller=${controller#name=}
    parent=/sys/fs/cgroup/${controller:-unified}${path%/}
    mkdir "$parent/$name"
    echo "$parent/$name" >>"$folder/cgroups"
    # A cgroup weighs as one process, so on a busy machine a box full of daemons would starve.
    if [[ $controller == cpu ]]; then echo $((6 * 1024)) >"$parent/$name/cpu.shares"; fi
    if [[ $controller == cpuset ]]; then
      for setting in cpuset.cpus cpuset.mems; do cat "$parent/$setting" >"$parent/$name/$setting"; done
    fi
  done </proc/self/cgroup
}

remove_cgroups() {
  # The kernel takes a moment to let go of a cgroup whose last process has ended.
  while read -r cgroup; do
    for _ in {1..100}; do
      find "$cgroup" -depth -type d -delete 2>/dev/null && break
      sleep 0.1
    done
  done <"$folder/cgroups"
}

mount_cgroups() {
  # A new sysfs shows this box's network devices, and hides the machine's cgroups.
  mount -t sysfs sysfs /sys
  mount -t tmpfs cgroups /sys/fs/cgroup
  while IFS=: read -r _ controller _; do
    place=/sys/fs/cgroup/${controller#name=}
    case $controller in
      '') mount --mkdir -t cgroup2 cgroup /sys/fs/cgroup/unified ;;
      name=*) mount --mkdir -t cgroup -o "none,$controller" cgroup "$place" ;;
      *) mount --mkdir -t cgroup -o "$controller" cgroup "$place" ;;
    esac
  done </proc/self/cgroup
}

shield_files() {
  # The program cache stays the real one, so that the box sees what is fetched after it started.
  mount --mkdir --bind "$BOX_CACHE" "$folder/cache"
  mount -t tmpfs run /run
  for shielded in etc opt var usr/libexec; do
    layer=$folder/layers/$shielded
    mkdir -p "$layer/upper" "$layer/work"
    mount -t overlay overlay -o "lowerdir=/$shielded,upperdir=$layer/upper,workdir=$layer/work" "/$shielded"
  done
  mount --move "$folder/cache" "$BOX_CACHE"
  rm -f /etc/resolv.conf /etc/hosts
  echo "nameserver 127.0.0.1" >/etc/resolv.conf
  echo "127.0.0.1 localhost $name" >/etc/hosts
}

shield_sysctls() {
  for group in kernel vm fs; do mount -o bind,ro "/proc/sys/$group" "/proc/sys/$group"; done
  # kubelet insists on these machine-wide values, and writes nothing if it reads them.
  for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    stand_in=$(mktemp -p /run sysctl.XXXX)
    echo "${setting#*=}" >"$stand_in"
    mount --bind "$stand_in" "/proc/sys/${setting%=*}"
  done
}

case $action in
  hold)
    trap remove_cgroups EXIT
    make_cgroups
    (
      join_cgroups
      exec unshare --net --mount --uts --ipc --cgroup --pid --fork --kill-child bash "$0" init "$folder"
    )
    ;;
  init)
    # /proc is still the machine's here, so it tells our process id as seen from outside.
    read -r outer_id _ </proc/self/stat
    echo "$outer_id" >"$folder/pid"
    mount -t proc proc /proc
    hostname "$name"
    ip link set lo up
    mount_cgroups
    shield_files
    shield_sysctls
    mount --make-rshared /
    echo ready
    exec tini -- cat >/dev/null
    ;;
  enter)
    join_cgroups
    exec nsenter --target "$(<"$folder/pid")" --net --mount --uts --ipc --cgroup --pid --wdns="$PWD" -- "$@"
    ;;
esac
