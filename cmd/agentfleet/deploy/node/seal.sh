#!/bin/bash
# Usage: seal.sh DIR COMMAND...
# Runs COMMAND where a kubelet can do the machine no harm: in namespaces and cgroups of its own, with no way out
# to any network, and with the programs that fetch.sh put in DIR. DIR is then at /run/node. All ends with COMMAND.
set -euo pipefail

# Each line is a hierarchy's controllers and this process's place in it.
hierarchies() { grep -v '^0:' /proc/self/cgroup | cut -d: -f2- | tr : ' '; }

outside() {
	[ -n "$(hierarchies)" ] || { echo "seal.sh needs cgroup v1" >&2; exit 1; }
	exec {lock}<"$1"
	flock --nonblock $lock || { echo "a node is running in $1" >&2; exit 1; }
	groups=()
	trap 'kill -KILL $(jobs -p) 2>/dev/null || true; wait; for group in "${groups[@]}"; do remove "$group"; done' EXIT
	while read -r controllers place; do
		parent=/sys/fs/cgroup/${controllers#name=}$place
		groups+=("$(mktemp -d "$parent/node.XXXXXX")") # A cgroup is bound by its parent's limits.
		[ "$controllers" != cpuset ] || cp "$parent"/cpuset.{cpus,mems} "${groups[-1]}"
	done < <(hierarchies)
	(
		for group in "${groups[@]}"; do echo $BASHPID >"$group/cgroup.procs"; done
		exec unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child --mount-proc "$0" "$@"
	) <&0 &
	wait $!
}

# remove deletes a cgroup and those below it, once their processes have died.
remove() {
	for _ in {1..100}; do find "$1" -depth -type d -delete 2>/dev/null && return 0 || sleep 0.1; done
	echo "the cgroup $1 is left behind" >&2
}

# pretend covers a sysctl with a file. The kubelet writes any that differs, and these are the whole machine's.
pretend() {
	echo "$2" >"/run/${1//\//.}"
	mount --bind -r "/run/${1//\//.}" "/proc/sys/$1"
}

inside() {
	dir=$(realpath "$1") && shift
	mount -t overlay -o "lowerdir=$dir/debian/usr:/usr" overlay /usr
	resolver=$(realpath /etc/resolv.conf)
	mount -t tmpfs tmpfs /run
	mount --mkdir --bind "$dir" /run/node
	rm -rf /run/node/var
	for folder in /var/{lib,log}; do mkdir -p /run/node$folder && mount --bind /run/node$folder $folder; done
	mkdir -m 1777 /run/tmp

	mount --bind /proc/sys/net /proc/sys/net # These are the namespace's own.
	mount --rbind /proc/sys /proc/sys && mount -o remount,bind,ro /proc/sys
	pretend kernel/panic 10
	pretend kernel/panic_on_oops 1
	pretend kernel/keys/root_maxbytes 25000000
	pretend kernel/keys/root_maxkeys 1000000
	pretend vm/overcommit_memory 1
	pretend vm/panic_on_oom 0

	umount --lazy /sys && mount -rt sysfs sysfs /sys && mount -t tmpfs tmpfs /sys/fs/cgroup
	while read -r controllers _; do
		mount --mkdir -t cgroup -o "${controllers/#name=/none,name=}" cgroup "/sys/fs/cgroup/${controllers#name=}"
	done < <(hierarchies)

	# No name is asked of the machine's resolver, whose file may have been in /run.
	[ -e "$resolver" ] || install -D /dev/null "$resolver"
	echo 'nameserver 127.0.0.1' >/run/resolv.conf && mount --bind /run/resolv.conf "$resolver"
	mount --make-rshared /
	unset {HTTP,HTTPS,ALL}_PROXY {http,https,all}_proxy
	PATH=/run/node/conda/bin:$PATH:/usr/sbin TMPDIR=/run/tmp exec catatonit -- "$@"
}

if [ $$ = 1 ]; then inside "$@"; else outside "$@"; fi
