// Package sharing finds two loops that apply the same set for the same owner. Each
// would prune what the other applies.
package sharing

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
)

// A Group is what loops have in common if they see the same owners.
type Group struct {
	Cache cache.Cache
	Kind  schema.GroupVersionKind
}

// A Loop knows which sets one loop applies. Its funcs are called with no lock held.
type Loop struct {
	Group Group
	Name  string
	// Manages reports whether the loop would call its handler for obj.
	Manages func(obj client.Object) bool
	// MayApply reports whether the loop is expected to give obj to the applier that has the finalizer.
	MayApply func(obj client.Object, finalizer string) bool
	// Wake queues a pass.
	Wake func(key client.ObjectKey)

	mu     sync.Mutex
	owners map[client.ObjectKey]owner
	// waiting are the loops to wake when it is known what this loop applies for an owner.
	waiting map[client.ObjectKey][]*Loop
	ended   bool
}

// An owner keeps its sets for as long as it exists, since a pass that fails or ends early applies nothing.
type owner struct {
	uid  types.UID
	sets []set
	// known says that a pass has ended that succeeded or applied a set.
	known bool
}

type set struct{ finalizer, name string }

// running has the loops of each group. A slice is replaced and never changed.
var running = struct {
	sync.RWMutex
	loops map[Group][]*Loop
}{loops: map[Group][]*Loop{}}

// Join makes l known to the other loops of its group until ctx ends.
func (l *Loop) Join(ctx context.Context) {
	l.owners, l.waiting = map[client.ObjectKey]owner{}, map[client.ObjectKey][]*Loop{}
	running.Lock()
	defer running.Unlock()
	running.loops[l.Group] = append(slices.Clip(running.loops[l.Group]), l)
	context.AfterFunc(ctx, l.leave)
}

func (l *Loop) leave() {
	running.Lock()
	others := slices.DeleteFunc(slices.Clone(running.loops[l.Group]), func(other *Loop) bool { return other == l })
	running.loops[l.Group] = others
	if len(others) == 0 {
		delete(running.loops, l.Group)
	}
	running.Unlock()

	l.mu.Lock()
	waiting := l.waiting
	l.waiting, l.ended = nil, true
	l.mu.Unlock()
	for key, loops := range waiting {
		wake(loops, key)
	}
}

// Applies notes that l applies a set for obj, and says whether another loop does too.
// If that is pending, l is woken when it no longer is.
func (l *Loop) Applies(obj client.Object, finalizer, name string) pass.Sharing {
	applied := set{finalizer, name}
	l.edit(obj, func(o *owner) {
		if !slices.Contains(o.sets, applied) {
			o.sets = append(o.sets, applied)
		}
	})
	running.RLock()
	loops := running.loops[l.Group]
	running.RUnlock()

	var sharing pass.Sharing
	for _, other := range loops {
		if other == l || !other.Manages(obj) {
			continue
		}
		shared, pending := other.answer(l, obj, applied, other.MayApply(obj, finalizer))
		if shared {
			return pass.Sharing{SharedWith: other.Name}
		}
		sharing.Pending = sharing.Pending || pending
	}
	return sharing
}

// answer says whether l applies a set too, or may yet.
func (l *Loop) answer(asker *Loop, obj client.Object, applied set, mayApply bool) (shared, pending bool) {
	key := client.ObjectKeyFromObject(obj)
	l.mu.Lock()
	o := l.lookUp(obj)
	shared = !l.ended && slices.Contains(o.sets, applied)
	pending = !l.ended && !shared && !o.known && mayApply
	firstQuestion := pending && !slices.Contains(l.waiting[key], asker)
	if firstQuestion {
		l.waiting[key] = append(l.waiting[key], asker)
	}
	l.mu.Unlock()
	if firstQuestion {
		l.Wake(key) // Its predicates may have dropped the event that made the object its own.
	}
	return shared, pending
}

// EndPass notes that a pass over obj is over.
func (l *Loop) EndPass(obj client.Object, succeeded bool) {
	key := client.ObjectKeyFromObject(obj)
	var waiting []*Loop
	l.edit(obj, func(o *owner) {
		o.known = o.known || succeeded || len(o.sets) > 0
		if o.known {
			waiting = l.waiting[key]
			delete(l.waiting, key)
		}
	})
	wake(waiting, key)
}

// Forget drops the sets of an owner that is gone.
func (l *Loop) Forget(key client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.owners, key)
	delete(l.waiting, key)
}

func (l *Loop) edit(obj client.Object, change func(*owner)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.lookUp(obj)
	change(&o)
	l.owners[client.ObjectKeyFromObject(obj)] = o
}

// lookUp passes over the sets of an earlier owner of the same name.
func (l *Loop) lookUp(obj client.Object) owner {
	if o := l.owners[client.ObjectKeyFromObject(obj)]; o.uid == obj.GetUID() {
		return o
	}
	return owner{uid: obj.GetUID()}
}

func wake(loops []*Loop, key client.ObjectKey) {
	for _, l := range loops {
		l.Wake(key)
	}
}
