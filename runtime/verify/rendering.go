package verify

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
	"github.com/reconcilergen/reconciler-gen/runtime/operator"
	"github.com/reconcilergen/reconciler-gen/runtime/operator/binding"
	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/flat"
)

const (
	// offlineNamespace is the namespace of an owner that is rendered from the files.
	offlineNamespace = "default"
	// statusObject stands for the owner among the fields of a rendering.
	statusObject = "the owner"
)

// A rendering is what the controller's functions make of an owner, with no server.
type rendering struct {
	objects []*unstructured.Unstructured
	// fields has the fields of the objects and of the owner's status.
	fields flat.Fields
	// random has the fields that a second call gives other values.
	random map[flat.Field]bool
	// reads and actions say what the functions asked for.
	reads, actions []string
	polled         bool
	// err is from the validator or the renderer, or is a panic of any function.
	err error
}

func (r rendering) isRandom(field flat.Field) bool { return r.random[field] }

func (r rendering) panicked() *panicError {
	found, _ := errors.AsType[*panicError](r.err)
	return found
}

// A panicError is a panic of the controller's code.
type panicError struct {
	value any
	// place is the file and line.
	place string
}

func (p *panicError) Error() string { return fmt.Sprintf("%v, at %s", p.value, p.place) }

// An unreadableError is a valid owner that does not fit its Go type.
type unreadableError struct{ error }

// A refusalError is from the controller's validator.
type refusalError struct{ error }

func (r refusalError) Unwrap() error { return r.error }

// render calls the controller's functions twice, with the same inputs.
func (v *verifier) render(owner map[string]any, objects []client.Object) rendering {
	first := v.renderOnce(owner, objects)
	first.random = map[flat.Field]bool{}
	for _, field := range flat.Diff(first.fields, v.renderOnce(owner, objects).fields) {
		first.random[field] = true
	}
	return first
}

func (v *verifier) renderOnce(content map[string]any, objects []client.Object) rendering {
	owner, err := v.typed(content, offlineNamespace)
	if err != nil {
		return rendering{err: unreadableError{err}}
	}
	memory := inputs.Memory{Objects: objects, Namespace: offlineNamespace, Scheme: v.scheme}
	read := inputs.InMemory(memory, owner.GetNamespace())
	return v.renderWith(&pass.Scope{Inputs: read}, nil, owner)
}

// typed returns an owner as the controller would get it.
func (v *verifier) typed(content map[string]any, namespace string) (client.Object, error) {
	owner := v.controller.For.New()
	if err := convert.Into(&unstructured.Unstructured{Object: content}, owner); err != nil {
		return nil, err
	}
	if v.controller.For.Namespaced() {
		owner.SetNamespace(namespace)
	}
	if owner.GetUID() == "" {
		owner.SetUID("00000000-0000-4000-8000-000000000000")
		owner.SetResourceVersion("1")
		owner.SetGeneration(1)
	}
	return owner, nil
}

// renderWith calls the controller's functions in the order of an admission and a pass. old may be nil.
func (v *verifier) renderWith(scope *pass.Scope, old, owner client.Object) rendering {
	scope.Inputs.Declare(v.controller.ForInputs())
	ctx := pass.With(v.t.Context(), scope)
	r := rendering{fields: flat.Fields{}}
	r.err = guarded(func() error {
		return v.callFunctions(ctx, &r, old, owner.DeepCopyObject().(client.Object))
	})
	r.reads, r.polled = scope.Inputs.Asked(), scope.Inputs.Polled()
	return r
}

func (v *verifier) callFunctions(ctx context.Context, r *rendering, old, owner client.Object) error {
	c := v.controller
	read := binding.Reader(func() (*inputs.Inputs, error) { return pass.From(ctx).Inputs, nil })
	if c.Validate != nil {
		if err := c.Validate(ctx, old, owner, read); err != nil {
			return refusalError{err}
		}
	}
	objects, err := c.Render(ctx, owner, read)
	if err == operator.ErrNoDependents { //nolint:errorlint // To an operator, a wrapped one is a failure.
		objects = nil
	} else if err != nil {
		return err
	}
	result := apply.Result{Generation: owner.GetGeneration()}
	for _, obj := range objects {
		plain, err := v.plain(obj)
		if err != nil {
			return err
		}
		r.objects = append(r.objects, plain)
		r.fields.Add(describe(plain), plain.Object)
		kind := plain.GroupVersionKind()
		id := apply.ID{Group: kind.Group, Kind: kind.Kind, Namespace: owner.GetNamespace(), Name: plain.GetName()}
		result.Objects = append(result.Objects, apply.Outcome{ID: id, Action: apply.Unchanged, Health: apply.Healthy})
	}

	// These two may well fail for want of pods or of a poll. Only their panics count.
	if c.Observe != nil {
		_ = c.Observe(ctx, owner, result)
	}
	if c.Actions != nil {
		actions, _ := c.Actions(ctx, owner, read)
		for _, action := range actions {
			r.actions = append(r.actions, action.String())
		}
	}
	observed, err := convert.ToUnstructured(owner)
	if err == nil {
		r.fields.Add(statusObject, map[string]any{"status": observed.Object["status"]})
	}
	return err
}

// plain returns a copy of an object with its kind, and with no status.
func (v *verifier) plain(obj client.Object) (*unstructured.Unstructured, error) {
	kind, err := apiutil.GVKForObject(obj, v.scheme)
	if err != nil {
		return nil, err
	}
	plain, err := convert.ToUnstructured(obj.DeepCopyObject())
	if err != nil {
		return nil, err
	}
	plain.SetGroupVersionKind(kind)
	delete(plain.Object, "status")
	return plain, nil
}

func describe(obj *unstructured.Unstructured) string { return obj.GetKind() + " " + obj.GetName() }

func isSecret(object string) bool { return strings.HasPrefix(object, "Secret ") }

func isCreateOnly(obj *unstructured.Unstructured) bool {
	return obj.GetAnnotations()[wellknown.CreateOnlyAnnotation] == "true"
}

// guarded turns a panic into a panicError.
func guarded(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value: value, place: placeOfPanic()}
		}
	}()
	return call()
}

// placeOfPanic must be called by a deferred function.
func placeOfPanic() string {
	const ownFrames = 3 // runtime.Callers, this function and the deferred one.
	callers := make([]uintptr, 32)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}
