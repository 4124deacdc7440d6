// Command demo shows the mirror at work. Run it with hack/demo.sh mirror.
package main

import (
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/examples/internal/demo"
	"github.com/reconcilergen/reconciler-gen/examples/mirror"
)

const (
	getSecrets = "get secrets --all-namespaces"
	getAccount = "get serviceaccount builder -n team -o custom-columns=NAME:.metadata.name,PULL-SECRETS:.imagePullSecrets[*].name"
	copied     = `team +registry`
)

var operator = mirror.Mirror{Home: "mirror"}

var script = demo.Script{
	Manager: manager.Options{Cache: operator.Cache()},
	Setup:   operator.Setup,
	Acts: []demo.Act{
		demo.Say("A team opts in. Its ServiceAccount has a pull secret of its own."),
		demo.Kubectl("create namespace mirror"),
		demo.Kubectl("create namespace team"),
		demo.Kubectl("label namespace team " + mirror.FromLabel + "=mirror"),
		demo.Kubectl("create serviceaccount builder -n team"),
		demo.Kubectl(`patch serviceaccount builder -n team -p {"imagePullSecrets":[{"name":"their-own"}]}`),

		demo.Say("A Secret is shared: it is copied, and listed on the ServiceAccount."),
		demo.Kubectl("create secret docker-registry registry -n mirror --docker-server=registry.example.com --docker-username=demo --docker-password=demo"),
		demo.Kubectl("label secret registry -n mirror " + mirror.ShareLabel + "=true"),
		demo.Show(getSecrets, copied),
		demo.Show(getAccount, "their-own,registry"),

		demo.Say("Someone deletes the copy: it comes back."),
		demo.Kubectl("delete secret registry -n team --wait=false"),
		demo.Show(getSecrets, copied),

		demo.Say("The source is deleted: its finalizer holds it until the copy is gone."),
		demo.Kubectl("delete secret registry -n mirror"),
		demo.Show(getSecrets, "No resources found"),
		demo.Show(getAccount, `their-own\s*$`),
	},
}

func main() { script.Main() }
