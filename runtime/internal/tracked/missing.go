package tracked

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kindOrAwait returns a kind. If that is not served, the error satisfies
// meta.IsNoMatchError, and the owners that have the kind itself as an input are woken
// when it is. Until then the server is not asked again for each read.
func (t *Tracker) kindOrAwait(gvk schema.GroupVersionKind) (*watchedKind, error) {
	t.mu.Lock()
	awaited := t.awaited.Has(gvk)
	t.mu.Unlock()
	if awaited {
		return nil, noMatch(gvk)
	}
	kind, err := t.kind(gvk)
	if meta.IsNoMatchError(err) && t.setAwaited(gvk, true) {
		served := func() {
			t.setAwaited(gvk, false)
			t.notify(kindInput(gvk))
		}
		if t.discovery.Await(t.life, gvk, served) != nil { // Without the rights to watch definitions, each read asks.
			t.setAwaited(gvk, false)
		}
	}
	return kind, err
}

func (t *Tracker) setAwaited(gvk schema.GroupVersionKind, awaited bool) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	changed = t.awaited.Has(gvk) != awaited
	if awaited {
		t.awaited.Insert(gvk)
	} else {
		t.awaited.Delete(gvk)
	}
	return changed
}

// kindInput stands for a kind's being served.
func kindInput(gvk schema.GroupVersionKind) input { return input{gvk, client.ObjectKey{}} }

func noMatch(gvk schema.GroupVersionKind) error {
	return &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}
