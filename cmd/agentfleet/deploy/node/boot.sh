#!/bin/bash
# Usage: seal.sh DIR boot.sh COMMAND...
# Starts a cluster of one node, with the images that images.sh put in DIR, and runs COMMAND as its administrator.
# The programs' logs stay in DIR/var/log.
set -euo pipefail
[ -d /run/node/conda ] || { echo "boot.sh runs only under seal.sh" >&2; exit 1; }

address=10.200.0.1 etc=/run/kubernetes settings=$(realpath "$(dirname "$0")")
export KUBECONFIG=$etc/super-admin.conf KUBECACHEDIR=$etc/cache

daemon() { "$@" </dev/null &>"/var/log/$1" & }
patiently() { timeout 5m sh -c 'until "$@" >/var/log/boot 2>&1; do sleep 0.5; done' - "$@" || { cat /var/log/boot >&2; exit 1; }; }

hostname node
ip -batch - <<-END
	link set lo up
	link add uplink up type bridge
	address add $address/32 dev uplink
	route add 10.96.0.0/12 dev uplink
END

daemon containerd --config "$settings/containerd.toml"
daemon etcd --data-dir $etc/etcd
install -Dt $etc/cni "$settings/network.conflist"
for phase in "certs all" "kubeconfig all --kubeconfig-dir $etc"; do
	kubeadm init phase $phase --cert-dir $etc --apiserver-advertise-address $address --kubernetes-version "$(kubeadm version -o short)" &>>/var/log/kubeadm
done

daemon kube-apiserver --advertise-address=$address --etcd-servers=http://127.0.0.1:2379 --service-cluster-ip-range=10.96.0.0/12 \
	--authorization-mode=Node,RBAC --client-ca-file=$etc/ca.crt --tls-{cert-file=$etc/apiserver.crt,private-key-file=$etc/apiserver.key} \
	--kubelet-client-{certificate=$etc/apiserver-kubelet-client.crt,key=$etc/apiserver-kubelet-client.key} --kubelet-preferred-address-types=InternalIP \
	--service-account-{issuer=https://kubernetes.default.svc,key-file=$etc/sa.pub,signing-key-file=$etc/sa.key}
patiently ctr version
for image in /run/node/*.tar; do
	ctr --namespace k8s.io images import --digests --base-name "localhost/$(basename "$image" .tar)" "$image" >>/var/log/boot
done
patiently kubectl create clusterrolebinding kubeadm --clusterrole cluster-admin --group kubeadm:cluster-admins

daemon kube-controller-manager --kubeconfig=$etc/controller-manager.conf --use-service-account-credentials --leader-elect=false \
	--root-ca-file=$etc/ca.crt --service-account-private-key-file=$etc/sa.key --flex-volume-plugin-dir=$etc/flex
daemon kube-scheduler --kubeconfig=$etc/scheduler.conf --leader-elect=false
daemon kubelet --kubeconfig=$etc/kubelet.conf --config="$settings/kubelet.yaml" --node-ip=$address
daemon kube-proxy --kubeconfig=$KUBECONFIG --proxy-mode=nftables --conntrack-max-per-core=0 --oom-score-adj=0
daemon coredns -conf "$settings/Corefile"
patiently kubectl wait node/node --for=condition=Ready
patiently kubectl get serviceaccount default
exec "$@"
