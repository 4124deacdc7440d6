package desired

import (
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// An Object is a desired object, ready to send. Nothing changes it.
type Object struct {
	*Summary
	Owner types.UID
	// Content is what a create sends.
	Content *unstructured.Unstructured
	// Enforced is Content without the ignored paths: what a live object must hold.
	Enforced *unstructured.Unstructured
	// encoded is Enforced without its digest, if the digest has just been computed from it.
	encoded []byte
	// withheld are the owner references as they were before the controller reference was taken out, or nil.
	withheld []metav1.OwnerReference
}

// TTLField is the field of a Job's spec by which the cluster deletes it when it has finished.
const TTLField = "ttlSecondsAfterFinished"

// New returns the object with this content, which it takes over. It fills in the TTL and
// the hashes of summary.
func New(summary Summary, owner types.UID, content *unstructured.Unstructured) (*Object, error) {
	o := &Object{Summary: &summary, Owner: owner, Content: content}
	if ttl, ok := object.Map(content.Object, "spec")[TTLField].(int64); ok && o.ID.GroupKind() == object.Job {
		o.TTL = &ttl
	}
	o.leaveOutIgnored()
	if o.ID.GroupKind() == object.ConfigMap {
		o.Data = new(object.SumData(o.Enforced))
	}
	var err error
	if o.encoded, err = json.Marshal(o.Enforced.Object); err != nil {
		return nil, err
	}
	o.Fingerprint = object.Hash(string(o.encoded))
	o.Digest = o.Fingerprint
	if o.ID.GroupKind() == object.Secret || o.Policy.Hook != "" {
		data, err := json.Marshal(o.digested())
		if err != nil {
			return nil, err
		}
		o.Digest = object.Hash(string(data))
	}
	o.stamp()
	if o.withheld != nil || o.NeededBy != "" {
		o.Fingerprint = object.Hash(o.Fingerprint, string(o.NeededBy))
	}
	return o, nil
}

// With returns the object again, given the content that s was made from.
func (s *Summary) With(owner types.UID, content *unstructured.Unstructured) *Object {
	o := &Object{Summary: s, Owner: owner, Content: content}
	o.leaveOutIgnored()
	o.stamp()
	return o
}

func (o *Object) leaveOutIgnored() {
	o.Enforced = o.Content
	if len(o.Policy.Ignore) == 0 {
		return
	}
	o.Enforced = o.Content.DeepCopy()
	for _, ignored := range o.Policy.Ignore {
		ignored.Remove(o.Enforced.Object)
	}
	o.CopyReloaded(o.Enforced)
}

// CopyReloaded gives form the annotation that restarts the pods of a workload that reloads, if the workload has it.
// That annotation is ours even where the rest of the pod template is ignored.
func (o *Object) CopyReloaded(form *unstructured.Unstructured) {
	if o.Policy.Reload {
		object.ReloadedPath(o.Content.Object).Copy(o.Content.Object, form.Object)
	}
}

// stamp makes the changes that the digest does not cover: it adds the digest and the need, and withholds the TTL and
// an unwanted owner reference.
func (o *Object) stamp() {
	var references ownership.Edit
	if !o.Controlled && ownership.Controlled(o.Content, o.Owner) {
		o.withheld = o.Content.GetOwnerReferences()
		isOwner := func(ref metav1.OwnerReference) bool { return ref.UID == o.Owner }
		references.OwnerReferences = new(slices.DeleteFunc(slices.Clone(o.withheld), isOwner))
	}
	for _, form := range []*unstructured.Unstructured{o.Content, o.Enforced} {
		references.ApplyTo(form)
		object.Annotate(form, wellknown.DigestAnnotation, o.Digest)
		if o.NeededBy != "" {
			object.Annotate(form, wellknown.NeededByAnnotation, string(o.NeededBy))
		}
		if o.TTL != nil {
			delete(object.Map(form.Object, "spec"), TTLField)
		}
	}
}

// digested leaves out a Secret's values, and a hook's marks and TTL: a new version of its
// owner's API, or a new name for its manager, is no reason to run it again.
func (o *Object) digested() map[string]any {
	content := o.Enforced.DeepCopy().Object
	if data := object.Map(content, "data"); o.ID.GroupKind() == object.Secret {
		for key := range data {
			data[key] = ""
		}
	}
	if o.Policy.Hook == "" {
		return content
	}
	if o.TTL != nil {
		delete(object.Map(content, "spec"), TTLField)
	}
	delete(object.Map(content, "metadata"), "ownerReferences")
	isOurs := func(key string, _ any) bool { return object.Ours(key) }
	for _, marks := range []string{"labels", "annotations"} {
		maps.DeleteFunc(object.Map(content, "metadata", marks), isOurs)
	}
	return content
}

// JSON returns what is enforced, in a form that [Summary.With] takes.
func (o *Object) JSON() ([]byte, error) {
	if o.encoded != nil {
		return o.encoded, nil
	}
	return json.Marshal(o.Enforced.Object)
}

// WithDigest returns a copy of the content, with another digest.
func (o *Object) WithDigest(digest string) *unstructured.Unstructured {
	content := o.Content.DeepCopy()
	object.Annotate(content, wellknown.DigestAnnotation, digest)
	return content
}

// Unreferenced returns the object as it is applied while somebody else has marked the
// live one Keep: with no owner reference, so that the garbage collector spares it.
func (o *Object) Unreferenced() (*Object, error) {
	summary := *o.Summary
	summary.Controlled, summary.Kept = false, true
	if o.Pods != nil {
		summary.Pods = &Pods{Inputs: o.Pods.Inputs}
	}
	return New(summary, o.Owner, o.unstamped())
}

// withNeed returns the object as it is applied under need, which may be zero.
func (o *Object) withNeed(need object.Need) (*Object, error) {
	summary, content := *o.Summary, o.unstamped()
	summary.NeededBy, summary.Controlled = need, need == "" && ownership.Controlled(content, o.Owner)
	return New(summary, o.Owner, content)
}

// WithInputs returns a workload that reloads, annotated with the hash of its inputs. Unless
// reloaded is empty, its pod template is annotated with that.
func (o *Object) WithInputs(hash, reloaded string) (*Object, error) {
	summary, content := *o.Summary, o.unstamped()
	summary.Pods = &Pods{Inputs: o.Pods.Inputs, Hash: hash, Reloaded: reloaded, Base: o.Base()}
	annotate := func(holder map[string]any, key, value string) {
		if at := object.Annotations.Child(key); value != "" {
			at.Set(holder, value)
		} else {
			at.Remove(holder)
		}
	}
	annotate(content.Object, wellknown.InputsAnnotation, hash)
	annotate(object.PodTemplate(content.Object), wellknown.ReloadedAnnotation, reloaded)
	return New(summary, o.Owner, content)
}

// unstamped returns a copy of the content as [New] takes it.
func (o *Object) unstamped() *unstructured.Unstructured {
	content := o.Content.DeepCopy()
	object.Annotations.Child(wellknown.DigestAnnotation).Remove(content.Object)
	object.Annotations.Child(wellknown.NeededByAnnotation).Remove(content.Object)
	if o.withheld != nil {
		content.SetOwnerReferences(o.withheld)
	}
	if o.TTL != nil {
		object.Map(content.Object, "spec")[TTLField] = *o.TTL
	}
	return content
}
