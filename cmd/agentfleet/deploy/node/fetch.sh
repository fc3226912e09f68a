#!/bin/bash
# Usage: fetch.sh DIR
# Downloads a node's programs and a Debian root into DIR. It installs nothing, and skips what DIR has.
# With the scripts beside it, it needs root, cgroup v1, Debian, micromamba, npm and 5 GB in DIR.
set -euo pipefail
mkdir -p "$1" && cd "$1"

if [ ! -e conda/bin/kubelet ]; then
	micromamba create -y -q -p "$PWD/conda" --override-channels -c conda-forge \
		kubernetes-server kubernetes-node kubernetes-client etcd coredns postgresql
fi

if [ ! -e debian ]; then
	mkdir -p apt/{lists,archives}/partial unpacked/usr/{bin,lib,sbin}
	apt=(apt-get -qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o APT::Sandbox::User=root)
	"${apt[@]}" update
	"${apt[@]}" install --download-only --reinstall --no-install-recommends \
		buildah catatonit containerd containernetworking-plugins debootstrap nftables runc
	ln -sft unpacked usr/{bin,lib,sbin}
	for package in apt/archives/*.deb; do dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C unpacked; done
	rm -r apt && mv unpacked debian
fi

if [ ! -e trixie ]; then
	rm -rf bootstrap
	DEBOOTSTRAP_DIR=$PWD/debian/usr/share/debootstrap unshare --mount --pid --fork \
		debian/usr/sbin/debootstrap --variant=minbase trixie bootstrap >debootstrap.log
	rm -rf bootstrap/{dev,var/cache/apt,var/lib/apt/lists,usr/share/{doc,locale,man}}/*
	mv bootstrap trixie
fi
