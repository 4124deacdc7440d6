package inputs

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
)

// An input is something that an owner depends on: one object, which need not exist; a list; or,
// with neither a name nor isList, that a kind is served.
type input struct {
	kind schema.GroupVersionKind
	// key has only a namespace for a list.
	key      client.ObjectKey
	isList   bool
	selector string
}

func listInput(of *discovery.Resource, q Query) input {
	return input{
		kind: of.GroupVersionKind(), key: client.ObjectKey{Namespace: q.Namespace},
		isList: true, selector: q.Selector.String(),
	}
}

func (in input) String() string {
	name := objectID{in.kind.GroupKind(), in.key}.String()
	if in.isList {
		return "the list of " + name + " [" + in.selector + "]"
	}
	return name
}

// mayInclude reports whether the input is an object, or a list in which it could be.
func (in input) mayInclude(id objectID) bool {
	if in.kind.GroupKind() != id.kind {
		return false
	}
	return in.key == id.key || in.isList && (in.key.Namespace == "" || in.key.Namespace == id.key.Namespace)
}

// An entry caches one input for as long as some owner has it.
type entry struct {
	input input
	// selector is set for a list.
	selector labels.Selector

	// The index's lock guards these.
	owners     sets.Set[client.ObjectKey]
	doubts     map[client.ObjectKey]doubt
	lastChange time.Time

	// turn holds a token while objects is in use, so that owners who read at once share their
	// requests. Unlike a mutex, it can be waited for under a context.
	turn chan struct{}
	// objects is replaced and never changed.
	objects []*Object
}

// A doubt is a reason not to trust what an entry has, or lacks, of one object.
type doubt int

const (
	// unconfirmed says that the server's answer is not what the watch shows. The watch's next event
	// settles that. A watch that was down sends none for an object that came and went meanwhile.
	unconfirmed doubt = iota + 1
	// changed says that the watch has sent an event, which may be for the version that is cached.
	changed
	// invalid says that only the server can tell.
	invalid
)

// wholeList is the key of a doubt about which objects a list has.
var wholeList client.ObjectKey

func newEntry(in input, selector labels.Selector) *entry {
	e := &entry{input: in, selector: selector, owners: sets.New[client.ObjectKey](), turn: make(chan struct{}, 1)}
	e.invalidateAll()
	return e
}

func (e *entry) query() Query { return Query{Namespace: e.input.key.Namespace, Selector: e.selector} }

func (e *entry) invalidateAll() {
	if e.input.isList {
		e.doubt(wholeList, invalid)
	} else {
		e.doubt(e.input.key, invalid)
	}
}

func (e *entry) doubt(key client.ObjectKey, reason doubt) {
	if e.doubts == nil {
		e.doubts = map[client.ObjectKey]doubt{}
	}
	// The watch's events can be left out while the whole list is due, so one that is never loaded does not grow.
	if reason != changed || e.doubts[wholeList] != invalid {
		e.doubts[key] = max(e.doubts[key], reason)
	}
}

// takeDue returns the doubts that call for a look. They count as unconfirmed until [entry.confirm].
func (e *entry) takeDue() map[client.ObjectKey]doubt {
	var due map[client.ObjectKey]doubt
	for key, reason := range e.doubts {
		if reason == unconfirmed {
			continue
		}
		if due == nil {
			due = map[client.ObjectKey]doubt{}
		}
		due[key], e.doubts[key] = reason, unconfirmed
	}
	return due
}

// confirm ends the doubt about an object, unless a new one has come since [entry.takeDue].
func (e *entry) confirm(key client.ObjectKey) {
	if e.doubts[key] == unconfirmed {
		delete(e.doubts, key)
	}
	if len(e.doubts) == 0 {
		e.doubts = nil
	}
}

// invalidateUnconfirmed reports whether there was anything unconfirmed.
func (e *entry) invalidateUnconfirmed() (found bool) {
	for key, reason := range e.doubts {
		if reason == unconfirmed {
			e.doubts[key], found = invalid, true
		}
	}
	return found
}
