package operator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/outside"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/webhooks"
)

// validationLimit lets a validator's time-out reach the user before the API server gives up, after 10 seconds.
const validationLimit = 9 * time.Second

// An admitter answers the admission reviews of a controller's owners, on every replica.
type admitter struct {
	// reconciler has the loop's applier and watcher, so on the leader a preview finds most of what it reads in memory.
	*reconciler
	dependentsOf func(owner client.Object) inputs.Dependents
	server       *inputs.Server
	// previews has a token for each preview that is running.
	previews chan struct{}
}

func (c *core) hasWebhooks() bool { return c.Admission || len(c.Versions) > 0 }

// addWebhooks gives mgr the controller's webhooks, under the names that they have in the generated manifests.
func (r *reconciler) addWebhooks(mgr manager.Manager, dependentsOf func(client.Object) inputs.Dependents) error {
	if !r.hasWebhooks() {
		return nil
	}
	routes := webhooks.Routes{Kind: r.For.GVK.GroupKind(), Converts: len(r.Versions) > 0, Logger: mgr.GetLogger()}
	if !r.Admission {
		return mgr.Add(routes)
	}
	server, err := inputs.Connect(r.clusterOr(mgr), inputs.ServerOptions{NoPolls: true})
	if err != nil {
		return err
	}
	a := &admitter{
		reconciler: r, dependentsOf: dependentsOf, server: server, previews: make(chan struct{}, mostPreviews),
	}
	suffix := strings.ToLower(r.For.GVK.Kind) + "." + cmp.Or(r.For.GVK.Group, "core.k8s.io")
	routes.Admission = map[string]http.Handler{
		"preview." + suffix:  a.handlerOf(a.preview),
		"validate." + suffix: a.handlerOf(a.validate),
	}
	return mgr.Add(routes)
}

// A review is a new owner, or a change of an owner's spec.
type review struct {
	owner client.Object
	// old is nil at a creation, and if the stored owner does not fit its Go type.
	old client.Object
}

// handlerOf returns a webhook that asks answer only about the changes that are the controller's concern.
func (a *admitter) handlerOf(answer func(context.Context, review) admission.Response) http.Handler {
	handle := func(ctx context.Context, request admission.Request) admission.Response {
		incoming, stored, err := decodeRequest(request)
		if err != nil {
			return admission.Errored(http.StatusBadRequest, err)
		}
		if !a.worksIn(incoming.GetNamespace()) || !changesSpec(stored, incoming) {
			return admission.Allowed("")
		}

		old, oldErr := a.typed(stored)
		owner, err := a.typed(incoming)
		switch {
		case err != nil && oldErr != nil && err.Error() == oldErr.Error():
			return admission.Allowed("").WithWarnings(err.Error())
		case err != nil:
			return admission.Denied(err.Error())
		case a.options.Loop.Manages != nil && !a.options.Loop.Manages(owner):
			return admission.Allowed("")
		}
		return answer(ctx, review{owner: owner, old: old})
	}
	return &admission.Webhook{Handler: admission.HandlerFunc(handle)}
}

// decodeRequest returns nil for stored at a creation.
func decodeRequest(request admission.Request) (incoming, stored *unstructured.Unstructured, err error) {
	incoming = &unstructured.Unstructured{}
	if err := incoming.UnmarshalJSON(request.Object.Raw); err != nil {
		return nil, nil, fmt.Errorf("the review's object: %w", err)
	}
	if request.Operation != admissionv1.Update {
		return incoming, nil, nil
	}
	stored = &unstructured.Unstructured{}
	if err := stored.UnmarshalJSON(request.OldObject.Raw); err != nil {
		return nil, nil, fmt.Errorf("the review's old object: %w", err)
	}
	return incoming, stored, nil
}

// changesSpec repeats the manifests' matchConditions, which somebody may have removed. stored may be nil.
func changesSpec(stored, incoming *unstructured.Unstructured) bool {
	if incoming.GetDeletionTimestamp() != nil {
		return false
	}
	return stored == nil || incoming.GetGeneration() == 0 || incoming.GetGeneration() != stored.GetGeneration()
}

func (a *admitter) worksIn(namespace string) bool {
	return namespace == "" || len(a.namespaces) == 0 || slices.Contains(a.namespaces, namespace)
}

// typed returns nil for nil.
func (a *admitter) typed(content *unstructured.Unstructured) (client.Object, error) {
	if content == nil {
		return nil, nil
	}
	owner := a.For.New()
	if err := convert.Into(content, owner); err != nil {
		return nil, fmt.Errorf("the operator cannot read it: %w", err)
	}
	return owner, nil
}

// beginPass returns the context of a pass that reads from read.
func (a *admitter) beginPass(ctx context.Context, read *inputs.Inputs) context.Context {
	return pass.With(ctx, &pass.Scope{Cluster: a.server.Cluster(), Inputs: read})
}

// validate refuses an owner unless the renderer's validator returns nil.
func (a *admitter) validate(ctx context.Context, r review) admission.Response {
	if a.handler.Validate == nil {
		return admission.Allowed("")
	}
	ctx = a.beginPass(ctx, a.server.Inputs(r.owner.GetNamespace(), nil))
	_, _, err := outside.Call(ctx, validationLimit, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, a.handler.Validate(ctx, r.old, r.owner, a.reader(ctx))
	})
	if err != nil {
		return admission.Denied(pass.From(ctx).Inputs.Redact(err.Error()))
	}
	return admission.Allowed("")
}
