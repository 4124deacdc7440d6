package chart_test

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
)

var long = flag.Bool("long", false, "run the seeded tests with many seeds")

// A site is where a release lives. Each call of converge restarts the operator.
type site interface {
	converge(source fs.FS, values string) error
	secret(name string) map[string]string
	loseRelease()
	restoreOwner()
	recreateOwner()
}

// A tally counts steps, and those that were refused. The second of each pair counts the steps with a lost release.
type tally struct{ steps, refusals [2]atomic.Int64 }

// live takes a chart through random steps. Each step makes up to three edits while the operator is down.
func live(t *testing.T, s site, seed uint64, steps int, count *tally) {
	r := rand.New(rand.NewPCG(seed, 0))
	m := model{name: "app", prefixed: r.IntN(2) == 0}
	for _, edit := range []string{"add a key", "add a key", "add a key", "add a key", "add a user", "add a shard", "add a shard"} {
		edits[edit](&m, r)
	}
	must(t, s.converge(m.source(), m.values()))
	known := m.observe(s.secret)
	for range steps {
		before, lost := m.clone(), 0
		done := []string{"restart"}
		switch r.IntN(12) {
		case 0:
			s.loseRelease()
			done, lost = []string{"lose the release"}, 1
			// The values of features that are off were nowhere else.
			maps.DeleteFunc(known, func(id int, _ string) bool { return slices.Contains(m.off, id) })
		case 1:
			s.restoreOwner()
			done = []string{"restore a backup"}
		case 2:
			s.recreateOwner()
			done = []string{"make the owner again"}
		}
		done = append(done, m.editAtRandom(r, lost == 1)...)

		count.steps[lost].Add(1)
		if err := s.converge(m.source(), m.values()); err != nil {
			if !strings.Contains(err.Error(), "is not written, because") {
				t.Fatal(err)
			}
			t.Log("refused:", done, err)
			count.refusals[lost].Add(1)
			m = before
			must(t, s.converge(m.source(), m.values()))
		}
		seen := m.observe(s.secret)
		if lost == 1 {
			maps.DeleteFunc(known, func(id int, _ string) bool { return seen[id] == "" })
		}
		if err := noteValues(known, seen); err != nil {
			t.Fatalf("%q: %v\nbefore: %+v\nafter:  %+v", done, err, before, m)
		}
	}
}

// editAtRandom leaves out what no program could follow. With no record, nothing says which shard had which position.
// And a list that loses an item with no name and gains another is the same as a list whose item was edited.
func (m *model) editAtRandom(r *rand.Rand, lost bool) (done []string) {
	names := slices.Sorted(maps.Keys(edits))
	for range r.IntN(4) {
		name := names[r.IntN(len(names))]
		resizes := func(name string) bool { return name == "add a shard" || name == "remove a shard" }
		if !resizes(name) || !lost && !slices.ContainsFunc(done, resizes) {
			edits[name](m, r)
			done = append(done, name)
		}
	}
	return done
}

// noteValues adds seen to known, or says which value has changed or passed to another item.
func noteValues(known, seen map[int]string) error {
	for id, value := range seen {
		if was, ok := known[id]; value == "" || ok && was != value {
			return fmt.Errorf("the value of item %d has changed from %q to %q", id, was, value)
		}
		for other, its := range known {
			if other != id && its == value {
				return fmt.Errorf("item %d has the value of item %d", id, other)
			}
		}
		known[id] = value
	}
	return nil
}

func TestNoGeneratedValueChangesInAnyLifeOfAChart(t *testing.T) {
	t.Parallel()
	seeds, count := uint64(8), &tally{}
	if *long {
		seeds = 500
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { live(t, inMemory(t), seed, 20, count) })
	}
	refusals, steps := count.refusals[0].Load()+count.refusals[1].Load(), count.steps[0].Load()+count.steps[1].Load()
	t.Logf("%d of %d steps were refused; of those with a lost release, %d of %d", refusals, steps, count.refusals[1].Load(), count.steps[1].Load())
	if refusals*20 > steps {
		t.Errorf("%d of %d steps were refused, which is over one in 20", refusals, steps)
	}
}

func TestNoGeneratedValueChangesInALifeOnAServer(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			live(t, start(t, "", chart.Options{}), seed, 10, &tally{})
		})
	}
}

func (o *operator) converge(source fs.FS, values string) error {
	o.Helper()
	o.Stop()
	o.source = source
	o.setValues(values)
	o.last.Store(nil)
	o.Manager = o.Restart(o.T)
	if message := o.awaitAny("Ready=True", "is not written, because"); strings.Contains(message, "is not written") {
		return errors.New(message)
	}
	return nil
}

func (o *operator) loseRelease() {
	o.Helper()
	o.Stop()
	isRelease := client.MatchingFields{"type": "reconciler-gen.dev/release"}
	must(o.T, o.cluster.Client.DeleteAllOf(o.Context(), &corev1.Secret{}, client.InNamespace(o.namespace), isRelease))
}

// restoreOwner leaves what the restore of a backup does: the same objects, and an owner with a new UID.
func (o *operator) restoreOwner() {
	o.Helper()
	o.Stop()
	owner := get[corev1.PodTemplate](o, ownerName)
	finalizers := owner.Finalizers
	owner.Finalizers = nil
	must(o.T, o.cluster.Client.Update(o.Context(), owner))
	o.delete(owner)
	owner.UID, owner.ResourceVersion, owner.ManagedFields, owner.Finalizers = "", "", nil, finalizers
	o.create(owner)
}

// recreateOwner leaves it to the next call of setValues to make the owner.
func (o *operator) recreateOwner() {
	o.Helper()
	o.delete(o.owner())
	o.awaitGone(o.owner())
	o.last.Store(nil)
}
