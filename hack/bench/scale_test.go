package bench

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

// workers is how many passes run at once.
const workers = 8

// A fleet is a namespace of owners, each with a set of six.
type fleet struct {
	setting
	owners []client.Object
	sets   [][]client.Object
}

func newFleet(b *testing.B, dependents int, build builder, kinds int) fleet {
	f := fleet{setting: setting{namespaces: []string{controlPlane(b).Namespace(b)}}}
	for range (dependents + perApp - 1) / perApp {
		owner := newOwner(b, f.namespaces[0])
		f.owners, f.sets = append(f.owners, owner), append(f.sets, build(owner, perApp))
	}
	f.kinds = f.sets[0][:kinds]
	return f
}

// serve starts c, and returns when each owner has had a pass.
func (f fleet) serve(b *testing.B, c contender) *operator {
	o := c.run(b, f.setting)
	var group errgroup.Group
	group.SetLimit(workers)
	for i, owner := range f.owners {
		group.Go(func() error { return o.pass(owner, f.sets[i]) })
	}
	must(b, group.Wait())
	return o
}

// heapOf returns the bytes for each dependent that stopping o frees.
func (f fleet) heapOf(o *operator) float64 {
	running := heap()
	o.stop()
	freed := running - heap()
	runtime.KeepAlive(f)
	return freed / float64(len(f.owners)*perApp)
}

// informing is the yardstick for heap: it only holds the objects.
var informing = contender{start: func(ctx context.Context, c cluster.Cluster, in setting) (pass, error) {
	informers, err := typedInformers(c, in)
	fill(ctx, informers)
	return func(client.Object, []client.Object) error { return nil }, err
}}

// BenchmarkScale gives each contender 10,000 dependents in a namespace of its own.
func BenchmarkScale(b *testing.B) {
	dependents := sized(10_000, 60)
	fleets := make([]fleet, len(contenders))
	for i, c := range contenders {
		fleets[i] = newFleet(b, dependents, apps, perApp)
		fleets[i].serve(b, c).stop()
	}
	compareRestarts(b, fleets)
	compareHeaps(b, dependents, fleets[len(fleets)-1])
	compareNeighbourhoods(b, fleets[0])
}

func compareRestarts(b *testing.B, fleets []fleet) {
	type restart struct {
		times                       []time.Duration
		requests, writes            int64
		allocations, heapOfOneChild float64
	}
	restarts, took := make([]restart, len(contenders)), make([]time.Duration, len(contenders))
	dependents := len(fleets[0].owners) * perApp
	for range sized(3, 1) {
		for i, c := range contenders {
			r, before, start := &restarts[i], memory().Mallocs, time.Now()
			o := fleets[i].serve(b, c)
			r.times = append(r.times, time.Since(start))
			r.allocations = float64(memory().Mallocs-before) / float64(dependents)
			r.heapOfOneChild = fleets[i].heapOf(o)
			r.requests, r.writes, took[i] = o.requests.Load(), o.writes.Load(), median(r.times)
		}
	}
	t := newTable(fmt.Sprintf("Restart with %d dependents", dependents), perContender("", contenderName, "Lead")...)
	t.row(perContender("Until idle", func(i int) string { return duration(took[i]) }, lead(took))...)
	t.row(perContender("Requests", func(i int) string { return fmt.Sprint(restarts[i].requests) }, "")...)
	t.row(perContender("Writes", func(i int) string { return fmt.Sprint(restarts[i].writes) }, "")...)
	t.row(perContender("Allocations a dependent", func(i int) string { return number(restarts[i].allocations) }, "")...)
	t.row(perContender("Heap bytes a dependent", func(i int) string { return number(restarts[i].heapOfOneChild) }, "")...)
	t.print()
}

// compareHeaps counts all that the applier holds: live objects, desired ones and what it knows of each set.
func compareHeaps(b *testing.B, dependents int, strangers fleet) {
	t := newTable("Heap bytes a dependent", "Dependents", "Having created them", "After a restart", "Typed informer", "The larger of ours, over that")
	for _, form := range []struct {
		name        string
		build       builder
		size, kinds int
	}{
		{"of the six kinds", apps, dependents, perApp},
		{"of a custom kind", websites, dependents / 5, 1},
		{"Secrets of 4 KiB of noise", certificates, dependents / 5, 1},
	} {
		f := newFleet(b, form.size, form.build, form.kinds)
		created, restarted, informer := f.heapOf(f.serve(b, ours)), f.heapOf(f.serve(b, ours)), f.heapOf(f.serve(b, informing))
		t.row(fmt.Sprint(len(f.owners)*perApp, " ", form.name), number(created), number(restarted), number(informer), number(max(created, restarted)/informer))
	}

	watching := newFleet(b, 1, apps, perApp)
	watching.serve(b, ours).stop()
	beside := func(namespace string) float64 {
		watching.namespaces = []string{watching.namespaces[0], namespace}
		return strangers.heapOf(watching.serve(b, ours))
	}
	extra := beside(strangers.namespaces[0]) - beside(controlPlane(b).Namespace(b))
	t.row(fmt.Sprint(len(strangers.owners)*perApp, " of a stranger's"), "", number(extra), number(strangers.heapOf(strangers.serve(b, informing))), "")
	t.print()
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
