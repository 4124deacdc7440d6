package action

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/versions"
)

// A Ledger knows which of one controller's owners note which resources outside the cluster.
// It is safe for concurrent use.
type Ledger struct {
	owners  map[types.UID]*notesOfOwner
	holders map[resourceID]sets.Set[types.UID]
	// joined says that the ledger is among the process's.
	joined bool
}

// notesOfOwner has two views of an owner's notes, since either may lag the other.
type notesOfOwner struct {
	description string
	// watched are the notes that the loop's watch shows, and own the notes of the owner's latest pass.
	watched, own []resourceID
	// version is the resourceVersion that the watch shows.
	version string
}

// ledgers has the ledger of each running controller. Its lock guards every Ledger.
var ledgers struct {
	sync.Mutex
	running []*Ledger
}

// NewLedger returns a ledger that knows of no other.
func NewLedger() *Ledger {
	return &Ledger{owners: map[types.UID]*notesOfOwner{}, holders: map[resourceID]sets.Set[types.UID]{}}
}

// Join shares l with the other controllers of the process until ctx ends.
func (l *Ledger) Join(ctx context.Context) {
	ledgers.Lock()
	defer ledgers.Unlock()
	l.joined, ledgers.running = true, append(ledgers.running, l)
	context.AfterFunc(ctx, func() {
		ledgers.Lock()
		defer ledgers.Unlock()
		ledgers.running = slices.DeleteFunc(ledgers.running, func(other *Ledger) bool { return other == l })
	})
}

// Observe takes an owner's notes as a watch or a list shows them.
func (l *Ledger) Observe(owner client.Object, notes map[string][]string) {
	ledgers.Lock()
	defer ledgers.Unlock()
	l.edit(owner, func(n *notesOfOwner) { n.watched, n.version = idsOf(notes), owner.GetResourceVersion() })
}

// Forget drops the notes of an owner that is gone.
func (l *Ledger) Forget(owner client.Object) {
	ledgers.Lock()
	defer ledgers.Unlock()
	l.edit(owner, func(n *notesOfOwner) { n.watched, n.own = nil, nil })
}

// keep takes an owner's notes as its pass has them.
func (l *Ledger) keep(owner client.Object, notes map[string][]string) {
	ledgers.Lock()
	defer ledgers.Unlock()
	if l.owners[owner.GetUID()] != nil { // Otherwise the owner has no notes, or has gone during its pass.
		l.edit(owner, func(n *notesOfOwner) { n.own = idsOf(notes) })
	}
}

// watchShows reports whether the watch has caught up with owner, and whether it then shows a note.
func (l *Ledger) watchShows(owner client.Object, id resourceID) (caughtUp, noted bool) {
	ledgers.Lock()
	defer ledgers.Unlock()
	n := l.owners[owner.GetUID()]
	if n == nil || n.version == "" || versions.Older(n.version, owner.GetResourceVersion()) {
		return false, false
	}
	return true, slices.Contains(n.watched, id)
}

// otherHolder describes another owner that notes a resource, or returns "".
func (l *Ledger) otherHolder(owner client.Object, id resourceID) string {
	ledgers.Lock()
	defer ledgers.Unlock()
	return l.findOtherHolder(owner, id)
}

// reserve gives a resource to owner, unless it returns another holder.
func (l *Ledger) reserve(owner client.Object, id resourceID) (otherHolder string) {
	ledgers.Lock()
	defer ledgers.Unlock()
	if holder := l.findOtherHolder(owner, id); holder != "" {
		return holder
	}
	l.edit(owner, func(n *notesOfOwner) { n.own = append(n.own, id) })
	return ""
}

func (l *Ledger) findOtherHolder(owner client.Object, id resourceID) string {
	all := []*Ledger{l}
	if l.joined {
		all = ledgers.running
	}
	for _, ledger := range all {
		for _, uid := range sets.List(ledger.holders[id]) {
			if uid != owner.GetUID() {
				return ledger.owners[uid].description
			}
		}
	}
	return ""
}

func (l *Ledger) edit(owner client.Object, change func(*notesOfOwner)) {
	uid := owner.GetUID()
	n := l.owners[uid]
	if n == nil {
		n = &notesOfOwner{description: describe(owner)}
	}
	for _, id := range slices.Concat(n.watched, n.own) {
		l.holders[id].Delete(uid)
		if l.holders[id].Len() == 0 {
			delete(l.holders, id)
		}
	}
	delete(l.owners, uid)

	change(n)
	for _, id := range slices.Concat(n.watched, n.own) {
		if l.holders[id] == nil {
			l.holders[id] = sets.New[types.UID]()
		}
		l.holders[id].Insert(uid)
		l.owners[uid] = n
	}
}

func idsOf(notes map[string][]string) []resourceID {
	var ids []resourceID
	for kind, names := range notes {
		for _, name := range names {
			ids = append(ids, resourceID{kind, name})
		}
	}
	return ids
}
