package webhooks

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// syncPause and syncBurst limit the syncs, whether they fail or another writer keeps undoing them.
	syncPause = 2 * time.Second
	syncBurst = 20
	// longestWait bounds a timer, which does not count the time that a machine is suspended.
	longestWait = 30 * 24 * time.Hour
)

// errNotInstalled says that no webhook of the cluster can reach the operator.
var errNotInstalled = errors.New("no webhook is installed")

// A keeper keeps the certificate in its Secret, and the caBundle and paths in the registrations.
// It sends no request while none of those changes.
type keeper struct {
	name, service string
	propagation   time.Duration
	objects       *watchedObjects
	admissions    *admissions
	// converted are the kinds whose CRDs are registrations. mapper finds the names of those CRDs.
	converted []schema.GroupKind
	mapper    meta.RESTMapper

	// serving is nil until hasCertificate is closed.
	serving        atomic.Pointer[tls.Certificate]
	hasCertificate chan struct{}
	// ready stays set, so that an outage of the API server does not take every replica out of the Service.
	ready atomic.Bool
	// published is the Secret's certificate, which every registration has had since publishedAt.
	published   *x509.Certificate
	publishedAt time.Time
}

func newKeeper(client dynamic.Interface, name string, propagation time.Duration) *keeper {
	return &keeper{
		name: name, service: name + "-webhook", propagation: propagation,
		objects:        &watchedObjects{client: client, changed: make(signal, 1), watched: sets.New[objectRef]()},
		admissions:     &admissions{byName: map[string]*admission{}},
		hasCertificate: make(chan struct{}),
	}
}

// run syncs whenever an object changes or the certificate is due, until ctx ends.
func (k *keeper) run(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Every(syncPause), syncBurst)
	for limiter.Wait(ctx) == nil {
		wait, err := k.sync(ctx)
		switch {
		case errors.Is(err, errNotInstalled):
			log.FromContext(ctx).Info("Waiting for webhooks to serve", "cause", err.Error())
			k.ready.Store(true)
			wait = longestWait
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || ctx.Err() != nil:
			continue
		case err != nil:
			log.FromContext(ctx).Error(err, "The webhooks' certificate cannot be kept")
			wait = syncPause
		}
		select {
		case <-k.objects.changed:
		case <-time.After(min(wait, longestWait)):
		case <-ctx.Done():
		}
	}
	k.objects.watches.Wait()
}

// sync returns when it must be called again, if nothing changes before.
func (k *keeper) sync(ctx context.Context) (time.Duration, error) {
	registrations, err := k.readRegistrations(ctx)
	if err != nil {
		return 0, err
	}
	namespace, err := serviceNamespace(registrations)
	if err != nil {
		return 0, err
	}
	stored, err := k.ensureCertificate(ctx, namespace)
	if apierrors.IsNotFound(err) { // Somebody has applied the CRDs alone, to run the operator on a laptop.
		return 0, fmt.Errorf("%w: %w", errNotInstalled, err)
	}
	if err != nil {
		return 0, err
	}
	if k.serving.CompareAndSwap(nil, stored) {
		close(k.hasCertificate)
	}
	if err := k.publish(ctx, registrations, stored.Leaf); err != nil {
		return 0, err
	}

	// The last certificate is served until every API server trusts its successor.
	if wait := k.propagation - time.Since(k.publishedAt); wait > 0 {
		return wait, nil
	}
	k.serving.Store(stored)
	k.ready.Store(true)
	return time.Until(renewal(stored.Leaf)), nil
}

// readRegistrations returns errNotInstalled in place of an empty list.
func (k *keeper) readRegistrations(ctx context.Context) ([]registration, error) {
	refs := []objectRef{
		{resource: validatingConfigurations, name: k.name}, {resource: mutatingConfigurations, name: k.name},
	}
	for _, kind := range k.converted {
		mapping, err := k.mapper.RESTMapping(kind)
		if err != nil {
			return nil, err
		}
		refs = append(refs, objectRef{resource: definitions, name: mapping.Resource.GroupResource().String()})
	}
	var all []registration
	for _, ref := range refs {
		obj, err := k.objects.get(ctx, ref)
		if err != nil {
			return nil, err
		}
		if obj == nil {
			continue
		}
		r, err := readRegistration(ref, obj, k.service)
		if err != nil {
			return nil, err
		}
		if len(r.webhooks) > 0 {
			all = append(all, r)
		}
	}
	if all == nil {
		return nil, errNotInstalled
	}
	return all, nil
}

// publish makes every registration trust both the stored certificate and the certificate that is served.
func (k *keeper) publish(ctx context.Context, registrations []registration, stored *x509.Certificate) error {
	needed := slices.CompactFunc([]*x509.Certificate{k.serving.Load().Leaf, stored}, (*x509.Certificate).Equal)
	for _, r := range registrations {
		operations, err := r.patch(needed, k.admissions.agreeOnPath)
		if err != nil {
			return err
		}
		if operations == nil {
			continue
		}
		k.published = nil
		patch, err := json.Marshal(operations)
		if err != nil {
			return err
		}
		options := metav1.PatchOptions{FieldManager: k.service}
		_, err = k.objects.of(r.ref).Patch(ctx, r.ref.name, types.JSONPatchType, patch, options)
		if err != nil {
			return fmt.Errorf("patching %s: %w", r.ref, err)
		}
	}
	if !stored.Equal(k.published) {
		k.published, k.publishedAt = stored, time.Now()
	}
	return nil
}
