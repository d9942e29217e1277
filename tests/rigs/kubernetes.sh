#!/bin/bash
# Starts a one-node Kubernetes inside a box whose folder is the working directory, with its programs on PATH.
# containerd runs already. kubeadm only makes certificates and kubeconfigs; the daemons are plain processes.
set -euo pipefail

node_address=$1
services=10.96.0.0/16 pods=10.244.0.0/24 pki=$PWD/pki
export KUBECONFIG=$PWD/super-admin.conf

daemon() { setsid "$@" >"$1.log" 2>&1 </dev/null & }

eventually() {
  for _ in {1..600}; do
    "$@" >/dev/null 2>&1 && return
    sleep 0.5
  done
  echo "gave up on: $*" >&2
  return 1
}

# A bridge with no ports carries the node's address. There is no default route.
ip link add node type bridge
ip address add "$node_address/32" dev node
ip link set node up
ip route add $services dev node src "$node_address"
sysctl -qw net.ipv4.ip_forward=1

cat >cni/pods.conflist <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "pods", "isDefaultGateway": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "$pods"}}]}
EOF

cat >kubeadm.yaml <<EOF
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: $node_address}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
certificatesDir: $pki
encryptionAlgorithm: ECDSA-P256
EOF
kubeadm init phase certs all --config kubeadm.yaml
kubeadm init phase kubeconfig all --config kubeadm.yaml --kubeconfig-dir "$PWD"

etcd=http://127.0.0.1:2379
daemon etcd --data-dir /run/etcd --listen-client-urls $etcd --advertise-client-urls $etcd
daemon kube-apiserver --etcd-servers $etcd --advertise-address "$node_address" --service-cluster-ip-range $services \
  --authorization-mode Node,RBAC --client-ca-file "$pki/ca.crt" \
  --tls-cert-file "$pki/apiserver.crt" --tls-private-key-file "$pki/apiserver.key" \
  --service-account-issuer https://kubernetes.default.svc.cluster.local \
  --service-account-key-file "$pki/sa.pub" --service-account-signing-key-file "$pki/sa.key" \
  --kubelet-preferred-address-types InternalIP \
  --kubelet-client-certificate "$pki/apiserver-kubelet-client.crt" --kubelet-client-key "$pki/apiserver-kubelet-client.key"
eventually kubectl get --raw /readyz
kubectl create clusterrolebinding kubelet-api --clusterrole system:kubelet-api-admin --user kube-apiserver-kubelet-client

controller=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
daemon kube-scheduler "${controller[@]}"
daemon kube-controller-manager "${controller[@]}" --service-account-private-key-file "$pki/sa.key" --root-ca-file "$pki/ca.crt"

cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: $pki/ca.crt}}
cgroupDriver: cgroupfs
clusterDNS: [$node_address]
clusterDomain: cluster.local
resolvConf: ""
# Root here may neither lower an OOM score nor raise a hard limit.
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
# An image that was collected could not be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
# A pod that starts before its database should not cost a test minutes.
featureGates: {KubeletCrashLoopBackOffMax: true}
crashLoopBackOff: {maxContainerRestartPeriod: 5s}
EOF
daemon kubelet --config kubelet.yaml --kubeconfig kubelet.conf --root-dir "$PWD/kubelet" --node-ip "$node_address"
eventually kubectl get node "$(hostname)"
daemon kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr $pods --oom-score-adj 0 --conntrack-max-per-core 0

cat >Corefile <<EOF
cluster.local in-addr.arpa {
  bind $node_address
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $KUBECONFIG $(kubectl config current-context)
  }
}
EOF
daemon coredns -conf Corefile

kubectl wait --for condition=Ready node --all --timeout 300s
eventually kubectl get serviceaccount default
