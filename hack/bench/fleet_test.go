package bench

import (
	"runtime"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
	inParallel(b, 0, len(f.owners), func(i int) error { return o.pass(f.owners[i], f.sets[i]) })
	return o
}

// inParallel calls work for each number in a range, on goroutines that last, as a controller's workers do.
func inParallel(b *testing.B, from, to int, work func(i int) error) {
	var group errgroup.Group
	var taken atomic.Int64
	for range workers {
		group.Go(func() (err error) {
			for i := from + int(taken.Add(1)) - 1; i < to && err == nil; i = from + int(taken.Add(1)) - 1 {
				err = work(i)
			}
			return err
		})
	}
	must(b, group.Wait())
}

// heapOf returns the bytes for each dependent that stopping o frees.
func (f fleet) heapOf(o *operator) float64 {
	running := heap()
	o.stop()
	freed := running - heap()
	runtime.KeepAlive(f)
	return freed / float64(len(f.owners)*perApp)
}
