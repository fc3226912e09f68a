#!/bin/bash
# Usage: images.sh DIR IMAGE...
# Builds each cmd/IMAGE/deploy/Dockerfile as it is, into DIR/IMAGE.tar and DIR/IMAGE.digest. Run it from the repository's root.
# It needs no registry: a Debian root with this machine's Go or Node.js stands in for each base image.
set -euo pipefail
[ $$ = 1 ] || exec unshare --mount --pid --fork --kill-child --mount-proc "$0" "$@"
dir=$(realpath "$1") && shift

mount -t overlay -o "lowerdir=$dir/debian/usr:/usr" overlay /usr
for scratch in /run /var/lib /var/cache; do mount -t tmpfs tmpfs $scratch; done
mkdir -p "$dir"/{tmp,etc,etc.work}
mount -t overlay -o "lowerdir=$dir/debian/etc:/etc,upperdir=$dir/etc,workdir=$dir/etc.work" overlay /etc
export TMPDIR=$dir/tmp

buildah() { command buildah --root "$dir/images" --runroot /run/images --storage-driver overlay --registries-conf /dev/null "$@"; }
build() { buildah build --layers --pull-never --isolation chroot --ulimit nofile=4096 --ulimit nproc=4096 "$@"; }

# stand_in NAME makes an image from the Dockerfile on stdin, once.
stand_in() { buildah inspect --type image "$1" &>/dev/null || build -t "$1" -f - "$dir/lent"; }

mkdir -p "$dir"/lent/{trixie,npm}
mount --bind "$dir/trixie" "$dir/lent/trixie"
mount --bind "$(npm root --global)/npm" "$dir/lent/npm"
cp -uL /usr/bin/catatonit /etc/ssl/certs/ca-certificates.crt "$(command -v node)" "$dir/lent"

stand_in pause <<-END
	FROM scratch
	COPY catatonit /
	USER 65535
	ENTRYPOINT ["/catatonit", "-P"]
END
stand_in debian:trixie-slim <<-END
	FROM scratch
	COPY trixie /
	ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin
END
stand_in golang:1.26-trixie <<-END
	FROM debian:trixie-slim
	COPY ca-certificates.crt /etc/ssl/certs/
	ENV PATH=/lent/go/bin:/usr/bin GOMODCACHE=/lent/modules GOCACHE=/lent/cache GOPROXY=$(go env GOPROXY)
END
stand_in node:22-trixie-slim <<-END
	FROM debian:trixie-slim
	COPY node ca-certificates.crt /usr/local/bin/
	COPY npm /opt/npm
	RUN ln -s /opt/npm/bin/npm-cli.js /usr/local/bin/npm
	ENV NODE_EXTRA_CA_CERTS=/usr/local/bin/ca-certificates.crt
END

save() { buildah push --quiet --digestfile "$dir/$1.digest" "$1" "oci-archive:$dir/$1.tar:localhost/$1:test"; }
save pause
for image; do
	build -t "$image" -f "cmd/$image/deploy/Dockerfile" \
		-v "$(go env GOROOT):/lent/go:ro" -v "$(go env GOMODCACHE):/lent/modules" -v "$(go env GOCACHE):/lent/cache" .
	save "$image"
done
buildah rmi --prune >/dev/null
