#!/usr/bin/env bash
# Runs the tests with the race detector, on a control plane that it installs if need be.
# The last line counts the tests and subtests: N passed, N failed, N skipped.
#
#   hack/test.sh                                    every module
#   hack/test.sh -count=1 -v                        the same, with flags for go test
#   hack/test.sh ./runtime/reconcile -run Status    only the packages that start with ./
set -euo pipefail
cd "$(dirname "$0")/.."

need() {
	if ! command -v "$1" >/dev/null; then
		echo "hack/test.sh: $1 is missing: $2" >&2
		exit 2
	fi
}
need go "install Go 1.26 or later"
need git "the generator's tests install it from a git repository"
read -r compiler _ < <(go env CC)
need "$compiler" "the race detector needs a C compiler"
export CGO_ENABLED=1

if ! KUBEBUILDER_ASSETS=$(hack/assets.sh); then
	echo "hack/test.sh: could not install a control plane: set KUBEBUILDER_ASSETS to a folder that holds one" >&2
	exit 2
fi
export KUBEBUILDER_ASSETS
for binary in etcd kube-apiserver kubectl; do
	need "$KUBEBUILDER_ASSETS/$binary" "unset KUBEBUILDER_ASSETS, and a control plane is installed"
done
if [[ ! -x $KUBEBUILDER_ASSETS/kube-controller-manager ]]; then
	echo "hack/test.sh: $KUBEBUILDER_ASSETS has no kube-controller-manager, so tests that need the garbage collector will fail." >&2
	echo "To get it, install micromamba and unset KUBEBUILDER_ASSETS. To skip those tests, pass -short." >&2
fi

if helm=$(hack/helm.sh); then
	PATH=$PATH:$helm
else
	echo "hack/test.sh: could not install helm, which the tests of the generated chart need." >&2
fi

modules=$(hack/modules.sh --code) packages=./... verbose=false
for argument; do
	case $argument in
	./*) modules=. packages= ;;
	-v) verbose=true ;;
	esac
done

if [[ $modules != . ]] && ! hack/assets.sh valkey >/dev/null; then
	echo "hack/test.sh: could not install valkey-server, so the tests of examples/database will fail." >&2
fi

run() {
	local status=0
	for module in $modules; do
		# The other modules run built programs and peers, in which a race would not be ours.
		race=$([[ $module == . ]] && echo true || echo false)
		# Most tests wait for a server rather than for a core. .ci/run has go vet in a step of its own.
		# With the race detector in its cipher, bcrypt would take a chart's rendering past its time limit.
		go -C "$module" test -json -race="$race" -gcflags=golang.org/x/crypto/blowfish=-race=false \
			-vet=off -timeout=45m -p=2 -parallel=8 $packages "$@" 2>&1 || status=1
	done
	return $status
}

# go run would print a failure's exit status after the last line.
bin=$(mktemp -d)
trap 'rm -rf "$bin"' EXIT
go build -o "$bin/summary" ./hack/internal/summary
run "$@" | "$bin/summary" -v=$verbose
