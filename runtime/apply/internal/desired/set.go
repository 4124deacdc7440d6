// Package desired turns the user's objects into the set that a pass works on. It
// settles each object's identity before anything is compared, and sends no request.
package desired

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/same"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An Entry is one object of a set.
type Entry struct {
	ID object.ID
	// Policy is nil if the object is bad.
	Policy *object.Policy
	// Summary is nil if the object is bad, or cannot be in the cluster.
	Summary *Summary
	// Served is how the server serves the object's kind, in the version that was given.
	Served Served
	// Err says why the object is bad.
	Err error

	given client.Object
	sum   same.Sum
	// fresh is the whole object, if this pass has had to build it.
	fresh *Object
	// memoized is what the next pass knows of the object. Unlike Summary, it is set even if the kind is not served.
	memoized *Summary
}

// Served says whether objects of a kind can be written.
type Served int

// The ways in which a kind is served.
const (
	ServedNow Served = iota
	// ServedSoon says that the kind's CRD is in the set.
	ServedSoon
	NotServed
)

// Applied reports whether the set writes the object, now or once its CRD is established.
func (e *Entry) Applied() bool {
	return e.Summary != nil && e.Served != NotServed && !e.Policy.Skipped()
}

// A Resolver says where objects are served.
type Resolver interface {
	// Resolve returns the resource of kind, or nil if an object with this policy will not be written to it.
	Resolve(kind schema.GroupVersionKind, policy *object.Policy) (*discovery.Resource, error)
	// Existing returns the resource, in any version, in which the set may have members of kind, or nil.
	Existing(kind schema.GroupKind) (*discovery.Resource, error)
}

// A Builder builds the sets of one applier.
type Builder struct {
	Scheme *runtime.Scheme
	// Namespaces are the only ones that objects may have. Empty means all.
	Namespaces []string
	// Updated are the kinds that have an Updater.
	Updated sets.Set[schema.GroupKind]
}

// A Set is the desired objects of one pass, in the order in which they were given.
type Set struct {
	Entries []Entry
	// Memo is for the next pass.
	Memo Memo
	// HasIrreplaceable says that the values of some Secret exist nowhere else. KeepsIrreplaceable says that such
	// Secrets outlive the owner, because data does.
	HasIrreplaceable, KeepsIrreplaceable bool

	builder *Builder
	of      ownership.Set
	// definitions has the answer of definedIn for each kind that is not served.
	definitions map[schema.GroupVersionKind]*discovery.Resource
	// deleting says that the set is the hooks of a teardown.
	deleting bool
}

// Build returns the set of objects. A bad object has its error in its entry, unless not
// even its kind is known; those errors are returned. For a terminating owner, the set is the
// delete hooks among objects.
func (b *Builder) Build(
	of ownership.Set, owner metav1.Object, given Given, memo Memo, kinds Resolver, teardown Teardown,
) (Set, error) {
	objects := given.objects
	s := Set{Entries: make([]Entry, 0, len(objects)), builder: b, of: of, deleting: owner.GetDeletionTimestamp() != nil}
	s.Memo = memo.under(object.Heritable(owner.GetAnnotations()))
	var errs []error
	for i, obj := range objects {
		if object.IsNil(obj) || s.deleting && !isDeleteHook(obj) {
			continue
		}
		kind, err := b.KindOf(obj)
		if err != nil {
			errs = append(errs, terminal.Mark(err))
			continue
		}
		name := cmp.Or(obj.GetName(), obj.GetGenerateName())
		id := object.ID{Group: kind.Group, Kind: kind.Kind, Namespace: obj.GetNamespace(), Name: name}
		s.Entries = append(s.Entries, Entry{ID: id, given: obj, sum: given.sums[i]})
		entry := &s.Entries[len(s.Entries)-1]
		entry.Err = s.fill(entry, kind, kinds, objects)
	}
	s.markNeeds(teardown)
	s.Memo = s.Memo.next(s.Entries)
	return s, terminal.Join(errs...)
}

// fill gives an entry its policy and summary, from the memo if that has them.
func (s *Set) fill(e *Entry, kind schema.GroupVersionKind, kinds Resolver, all []client.Object) (err error) {
	if e.sum == tooDeep {
		return terminal.Mark(same.ErrTooDeep)
	}
	var content *unstructured.Unstructured
	summary := s.Memo.summaries[e.sum]
	if summary == nil {
		summary = &Summary{}
		if content, summary.Policy, err = s.normalise(e.given, kind); err != nil {
			return terminal.Mark(err)
		}
	}
	e.Policy = summary.Policy
	served, err := s.locate(e, kind, kinds, all)
	if err != nil {
		return err
	}
	if served != nil && !served.Equal(summary.Resource) {
		if e.fresh, err = s.build(e, kind, content, served); err != nil {
			return terminal.Mark(err)
		}
		summary = e.fresh.Summary
	}
	e.memoized = summary
	if served != nil {
		e.ID, e.Summary = summary.ID, summary
	}
	return nil
}

// locate returns the resource of the entry's object, or nil if that cannot be in the cluster.
func (s *Set) locate(
	e *Entry, kind schema.GroupVersionKind, kinds Resolver, all []client.Object,
) (*discovery.Resource, error) {
	if served, err := kinds.Resolve(kind, e.Policy); served != nil || err != nil {
		return served, err
	}
	if !e.Policy.Skipped() {
		if defined := s.definition(all, kind); defined != nil {
			e.Served = ServedSoon
			return defined, nil
		}
		if !e.Policy.Optional {
			return nil, fmt.Errorf("%w: install its definition, or mark the object with apply.Optional",
				discovery.NotServed(kind))
		}
	}
	// It is not written. But it may exist in another version, and must not be pruned there.
	e.Served = NotServed
	return kinds.Existing(kind.GroupKind())
}

func (s *Set) definition(all []client.Object, kind schema.GroupVersionKind) *discovery.Resource {
	if s.definitions == nil {
		s.definitions = map[schema.GroupVersionKind]*discovery.Resource{}
	}
	if _, searched := s.definitions[kind]; !searched {
		s.definitions[kind] = s.builder.definedIn(all, kind)
	}
	return s.definitions[kind]
}

// Object returns the whole object of an entry that has a Summary.
func (s *Set) Object(e *Entry) (*Object, error) {
	if e.fresh != nil {
		return e.fresh, nil
	}
	content, _, err := s.normalise(e.given, e.Summary.Resource.GroupVersion().WithKind(e.ID.Kind))
	if err == nil {
		_, err = s.place(content, e.Policy, e.Summary.Resource)
	}
	if err != nil {
		return nil, err
	}
	return e.Summary.With(s.of.Owner.UID, content), nil
}

func isDeleteHook(obj client.Object) bool {
	policy, _ := object.ParsePolicy(obj.GetAnnotations()) // A hook's own entry reports the error.
	return policy.RunsAtTeardown()
}
