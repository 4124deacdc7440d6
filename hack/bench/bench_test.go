package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A trial is one applier with a manager of its own.
type trial struct {
	*reconciletest.Manager
	cluster *reconciletest.Cluster
	pass    pass
}

func newTrial(b *testing.B, cluster *reconciletest.Cluster, start starter) trial {
	t := trial{cluster: cluster}
	t.Manager = cluster.Run(b, func(ctx context.Context, mgr manager.Manager) (err error) {
		t.pass, err = start(ctx, mgr)
		return err
	})
	return t
}

var sizes = []int{6, 600}

// each runs measure for every applier and size, and gives each size a fresh control plane.
func each(b *testing.B, measure func(b *testing.B, t trial, size int)) {
	for _, size := range sizes {
		b.Run(fmt.Sprint("objects=", size), func(b *testing.B) {
			cluster := reconciletest.Start(b, reconciletest.Options{})
			for _, applier := range appliers {
				b.Run(applier.name, func(b *testing.B) {
					t := newTrial(b, cluster, applier.start)
					measure(b, t, size)
					b.ReportMetric(float64(len(t.Requests(reconciletest.Read, reconciletest.Write, reconciletest.DryRun)))/float64(b.N), "requests/op")
				})
			}
		})
	}
}

func (t trial) newOwner(b *testing.B) *corev1.ConfigMap {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: t.cluster.Namespace(b), Name: "owner"}}
	if err := t.cluster.Client.Create(b.Context(), owner); err != nil {
		b.Fatal(err)
	}
	return owner
}

func (t trial) apply(b *testing.B, owner *corev1.ConfigMap, size int) {
	if err := t.pass(owner, desired(owner.Namespace, size)); err != nil {
		b.Fatal(err)
	}
}

// settled returns an owner whose set is in the cluster and in every cache.
func (t trial) settled(b *testing.B, size int) *corev1.ConfigMap {
	owner := t.newOwner(b)
	for range 2 {
		t.apply(b, owner, size)
		time.Sleep(time.Second)
	}
	t.ClearRequests()
	return owner
}

// BenchmarkIdlePass builds a set that has not changed, and applies it.
func BenchmarkIdlePass(b *testing.B) {
	each(b, func(b *testing.B, t trial, size int) {
		owner := t.settled(b, size)
		for b.Loop() {
			t.apply(b, owner, size)
		}
	})
}

// BenchmarkAgainstFastestPeer alternates between two appliers, so that other load on the machine slows both.
func BenchmarkAgainstFastestPeer(b *testing.B) {
	for _, size := range sizes {
		b.Run(fmt.Sprint("objects=", size), func(b *testing.B) {
			cluster := reconciletest.Start(b, reconciletest.Options{})
			trials := [...]trial{newTrial(b, cluster, ours), newTrial(b, cluster, createOrUpdate)}
			owners := [...]*corev1.ConfigMap{trials[0].settled(b, size), trials[1].settled(b, size)}
			var took [2]time.Duration
			passes := 12000 / size // Enough for each to pay for its own garbage.
			for b.Loop() {
				for i, t := range trials {
					start := time.Now()
					for range passes {
						t.apply(b, owners[i], size)
					}
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(took[0].Microseconds())/float64(b.N*passes), "ours-µs")
			b.ReportMetric(float64(took[1].Microseconds())/float64(b.N*passes), "CreateOrUpdate-µs")
			b.ReportMetric(float64(took[1])/float64(took[0]), "times-faster")
		})
	}
}

// BenchmarkFirstApply creates a set for a new owner.
func BenchmarkFirstApply(b *testing.B) {
	each(b, func(b *testing.B, t trial, size int) {
		t.settled(b, 6)
		for b.Loop() {
			b.StopTimer()
			owner := t.newOwner(b)
			b.StartTimer()
			t.apply(b, owner, size)
		}
	})
}
