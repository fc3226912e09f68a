// Package deploy holds the image's Dockerfile and the Kubernetes files, which
// docs/agentweaver.md describes. Its only Go code is their tests.
//
// "make image-test" runs the Dockerfile's own layout as PID 1, but the machine's /usr and /etc stand in
// for Debian's, and no container's seccomp profile applies. "make kube-test" takes kube-apiserver, etcd and
// kubectl from PATH or else from conda-forge, and runs no kubelet, network plugin or pool controller.
package deploy
