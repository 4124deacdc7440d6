package bench

import (
	"context"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// informing is the yardstick for heap: it only holds the objects.
var informing = contender{start: func(ctx context.Context, c cluster.Cluster, in setting) (pass, error) {
	informers, err := typedInformers(c, in)
	fill(ctx, informers)
	return func(client.Object, []client.Object) error { return nil }, err
}}

const heapTitle = "Heap bytes a dependent"

// BenchmarkHeap counts all that the applier holds: live objects, desired ones and what it knows of each set.
func BenchmarkHeap(b *testing.B) {
	dependents := sized(10_000, 60)
	var fleets []fleet
	t := newTable(heapTitle, "Dependents", "Having created them", "After a restart", "Typed informer", "Lead")
	for _, form := range []struct {
		name        string
		build       builder
		size, kinds int
	}{
		{"of the six kinds", apps, dependents, perApp},
		{"of a custom kind", websites, dependents / 2, 1},
		{"Secrets of 4 KiB of noise", certificates, dependents / 5, 1},
	} {
		f := newFleet(b, form.size, form.build, form.kinds)
		fleets = append(fleets, f)
		created, restarted, informer := f.heapOf(f.serve(b, ours)), f.heapOf(f.serve(b, ours)), f.heapOf(f.serve(b, informing))
		t.row(fmt.Sprint(len(f.owners)*perApp, " ", form.name), number(created), number(restarted), number(informer), number(informer/max(created, restarted))+"×")
	}

	watching, strangers := newFleet(b, 1, apps, perApp), newFleet(b, dependents/5, apps, perApp)
	strangers.serve(b, contenders[1]).stop()
	watching.serve(b, ours).stop()
	beside := func(namespace string) float64 {
		watching.namespaces = []string{watching.namespaces[0], namespace}
		return strangers.heapOf(watching.serve(b, ours))
	}
	extra := beside(strangers.namespaces[0]) - beside(controlPlane(b).Namespace(b))
	t.row(fmt.Sprint(len(strangers.owners)*perApp, " of a stranger's"), "", number(extra), number(strangers.heapOf(strangers.serve(b, informing))), "")
	t.print()
	compareNeighbourhoods(b, fleets[0])
}

func compareNeighbourhoods(b *testing.B, large fleet) {
	fleets := []fleet{newFleet(b, sized(100, 12), apps, perApp), large}
	var passes []func()
	for _, f := range fleets {
		o := f.serve(b, ours)
		defer o.stop()
		o.settle(f.owners[0], f.sets[0])
		passes = append(passes, func() { o.apply(f.owners[0], f.sets[0]) })
	}
	t := newTable("One owner's unchanged pass", "Among dependents", "Time", "Fastest and slowest turn", "Allocations")
	for i, c := range race(passes...) {
		t.row(fmt.Sprint(len(fleets[i].owners)*perApp), duration(c.time), duration(c.low)+" to "+duration(c.high), number(c.allocations))
	}
	t.print()
}
