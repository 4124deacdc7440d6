package live

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// kinds maps kinds to resources through discovery. A manager's RESTMapper will not
// do: it never forgets a kind that was removed, and pruning must be able to tell a
// kind that is not served from a server that did not answer.
type kinds struct {
	server rest.Interface

	mu    sync.RWMutex
	known map[schema.GroupVersionKind]*object.Resource // also under no version
}

// Resource returns where kind is served: in any version, if it names none. It returns nil if it is not.
func (v *View) Resource(ctx context.Context, kind schema.GroupVersionKind) (*object.Resource, error) {
	if resource := v.kinds.lookup(kind); resource != nil {
		return resource, nil
	}
	if err := v.kinds.discover(ctx, kind); err != nil {
		return nil, fmt.Errorf("discover %s: %w", kind.GroupKind(), err)
	}
	return v.kinds.lookup(kind), nil
}

func (k *kinds) lookup(kind schema.GroupVersionKind) *object.Resource {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.known[kind]
}

func (k *kinds) forget(gone *object.Resource) {
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.known, func(_ schema.GroupVersionKind, resource *object.Resource) bool { return resource == gone })
}

func (k *kinds) discover(ctx context.Context, kind schema.GroupVersionKind) error {
	versions, err := k.versions(ctx, kind)
	if err != nil {
		return err
	}
	for _, version := range versions {
		groupVersion := schema.GroupVersion{Group: kind.Group, Version: version}
		list, err := document[metav1.APIResourceList](ctx, k.server, object.APIPath(groupVersion))
		if err != nil {
			return err
		}
		k.learn(groupVersion, list.APIResources)
		if k.lookup(kind) != nil {
			break
		}
	}
	return nil
}

// versions returns those in which to look for kind, the preferred one first.
func (k *kinds) versions(ctx context.Context, kind schema.GroupVersionKind) ([]string, error) {
	switch {
	case kind.Version != "":
		return []string{kind.Version}, nil
	case kind.Group == "":
		return []string{"v1"}, nil
	}
	group, err := document[metav1.APIGroup](ctx, k.server, "/apis", kind.Group)
	var versions []string
	for _, version := range group.Versions {
		versions = append(versions, version.Version)
	}
	return versions, err
}

func (k *kinds) learn(version schema.GroupVersion, served []metav1.APIResource) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.known == nil {
		k.known = map[schema.GroupVersionKind]*object.Resource{}
	}
	for _, api := range served {
		if strings.Contains(api.Name, "/") || !slices.Contains(api.Verbs, "get") {
			continue
		}
		resource := object.NewResource(version.WithKind(api.Kind), api.Name, api.Namespaced)
		k.known[version.WithKind(api.Kind)] = resource
		if anyVersion := resource.GroupKind().WithVersion(""); k.known[anyVersion] == nil {
			k.known[anyVersion] = resource
		}
	}
}

// document reads a discovery document, which is empty if the server has none there.
func document[T any](ctx context.Context, server rest.Interface, path ...string) (T, error) {
	var doc T
	data, err := server.Get().AbsPath(path...).SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return doc, nil
	}
	if err != nil {
		return doc, err
	}
	return doc, json.Unmarshal(data, &doc)
}
