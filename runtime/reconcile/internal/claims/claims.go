// Package claims finds two loops that apply the same set for the same object. Each
// would prune what the other applies.
package claims

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/loopctx"
)

// A Scope is what loops have in common if they see the same objects.
type Scope struct {
	Cache cache.Cache
	Kind  schema.GroupVersionKind
}

// A Loop holds the claims of one loop. Its funcs are called with no lock held.
type Loop struct {
	Scope Scope
	Name  string
	// Manages reports whether the loop would call its handler for obj.
	Manages func(obj client.Object) bool
	// MayApply reports whether the loop is expected to give obj to the applier that has the finalizer.
	MayApply func(obj client.Object, finalizer string) bool
	// Wake queues a pass.
	Wake func(key client.ObjectKey)

	mu      sync.Mutex
	objects map[client.ObjectKey]object
	// waiting are the loops to wake when it is known what this one applies for an object.
	waiting map[client.ObjectKey][]*Loop
	ended   bool
}

// An object's claims last as long as it does, since a pass that fails or ends early applies nothing.
type object struct {
	uid  types.UID
	sets []set
	// known says that a pass has ended that succeeded or applied a set.
	known bool
}

type set struct{ finalizer, name string }

// running has the loops of each scope. A slice is replaced and never changed.
var running = struct {
	sync.RWMutex
	loops map[Scope][]*Loop
}{loops: map[Scope][]*Loop{}}

// Join makes l known to the other loops of its scope until ctx ends.
func (l *Loop) Join(ctx context.Context) {
	l.objects, l.waiting = map[client.ObjectKey]object{}, map[client.ObjectKey][]*Loop{}
	running.Lock()
	defer running.Unlock()
	running.loops[l.Scope] = append(slices.Clip(running.loops[l.Scope]), l)
	context.AfterFunc(ctx, l.leave)
}

func (l *Loop) leave() {
	running.Lock()
	if running.loops[l.Scope] = l.without(running.loops[l.Scope]); len(running.loops[l.Scope]) == 0 {
		delete(running.loops, l.Scope)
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

func (l *Loop) without(loops []*Loop) []*Loop {
	return slices.DeleteFunc(slices.Clone(loops), func(other *Loop) bool { return other == l })
}

// Claim notes that l applies a set for obj, and says how the other loops stand to it.
// If that is pending, l is woken when it no longer is.
func (l *Loop) Claim(obj client.Object, finalizer, name string) (claim loopctx.Claim) {
	claimed := set{finalizer, name}
	l.edit(obj, func(o *object) {
		if !slices.Contains(o.sets, claimed) {
			o.sets = append(o.sets, claimed)
		}
	})
	running.RLock()
	loops := running.loops[l.Scope]
	running.RUnlock()
	for _, other := range loops {
		if other == l || !other.Manages(obj) {
			continue
		}
		switch shared, pending := other.answer(l, obj, claimed, other.MayApply(obj, finalizer)); {
		case shared:
			return loopctx.Claim{SharedWith: other.Name}
		case pending:
			claim.Pending = true
		}
	}
	return claim
}

// answer says whether l has claimed a set too, or may yet.
func (l *Loop) answer(asker *Loop, obj client.Object, claimed set, mayApply bool) (shared, pending bool) {
	key := client.ObjectKeyFromObject(obj)
	l.mu.Lock()
	o := l.lookUp(obj)
	shared = !l.ended && slices.Contains(o.sets, claimed)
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
	l.edit(obj, func(o *object) {
		if o.known = o.known || succeeded || len(o.sets) > 0; o.known {
			waiting = l.waiting[key]
			delete(l.waiting, key)
		}
	})
	wake(waiting, key)
}

// Forget drops the claims for an object that is gone.
func (l *Loop) Forget(key client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.objects, key)
	delete(l.waiting, key)
}

func (l *Loop) edit(obj client.Object, change func(*object)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := l.lookUp(obj)
	change(&o)
	l.objects[client.ObjectKeyFromObject(obj)] = o
}

// lookUp passes over the claims for an earlier object of the same name.
func (l *Loop) lookUp(obj client.Object) object {
	if o := l.objects[client.ObjectKeyFromObject(obj)]; o.uid == obj.GetUID() {
		return o
	}
	return object{uid: obj.GetUID()}
}

func wake(loops []*Loop, key client.ObjectKey) {
	for _, l := range loops {
		l.Wake(key)
	}
}
