package chart

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/inputs"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pass"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

const maxValuesSize = 4 << 20

// A request is one call of Render.
type request struct {
	*Chart
	owner client.Object
	// encodedValues are JSON, and valuesSum is their hash.
	encodedValues []byte
	valuesSum     [sha256.Size]byte
	installed     bool
	// rotation is the text of the owner's [RotateAnnotation].
	rotation string
	// stored is the release as the cluster has it, or nil.
	stored []byte
	// tornDown says that the stored release was left by an owner's teardown.
	tornDown bool

	// cluster and server are nil if there is none, as for the command render.
	cluster cluster.Cluster
	server  *server
	inputs  *inputs.Inputs
}

func (c *Chart) newRequest(ctx context.Context, owner client.Object, values any) (_ *request, err error) {
	r := &request{Chart: c, owner: owner, installed: apply.Installed(owner), cluster: c.cluster}
	r.rotation = owner.GetAnnotations()[RotateAnnotation]
	r.encodedValues, err = json.Marshal(values)
	switch {
	case err != nil:
		err = fmt.Errorf("encoding the values: %w", err)
	case len(r.encodedValues) > maxValuesSize:
		err = fmt.Errorf("the values are larger than the limit of %d MiB", maxValuesSize>>20)
	case owner.GetNamespace() == "":
		err = errors.New("the owner needs a namespace, which is that of the release")
	case chartutil.ValidateReleaseName(owner.GetName()) != nil:
		err = errors.New("the owner's name is that of the release, so it must be a DNS name of at most 53 characters")
	default:
		err = r.connect(ctx)
	}
	if err != nil {
		return nil, terminal.Mark(err)
	}
	r.valuesSum = sha256.Sum256(r.encodedValues)

	var secret corev1.Secret
	r.inputs.Creates(schema.GroupKind{Kind: "Secret"}, r.releaseKey())
	err = r.inputs.Get(ctx, r.releaseKey(), &secret)
	switch {
	case err == nil:
		r.stored = append([]byte{}, secret.Data[releaseKey]...)
		r.tornDown = wasTornDown(&secret)
	case !apierrors.IsNotFound(err):
		return nil, err
	}
	return r, nil
}

// connect finds the cluster, and the inputs that read from it.
func (r *request) connect(ctx context.Context) (err error) {
	scope := pass.From(ctx)
	if r.cluster == nil {
		r.cluster = scope.Cluster
	}
	if r.cluster != nil {
		if r.server, err = r.serverOf(r.cluster); err != nil {
			return err
		}
	}
	switch {
	case scope.Inputs != nil && scope.Inputs.Offline():
		r.inputs = scope.Inputs
	case r.server != nil:
		r.inputs = scope.InputsFrom(r.server.inputs, r.owner.GetNamespace())
	case r.owner.GetResourceVersion() != "": // Each call would make new passwords for it.
		return errors.New("the owner comes from a cluster, " +
			"so Render needs the context of a pass, or New needs that cluster")
	default:
		r.inputs = inputs.InMemory(inputs.Memory{Scheme: scheme.Scheme}, r.owner.GetNamespace())
	}
	return nil
}

func (r *request) releaseKey() client.ObjectKey {
	return client.ObjectKey{Namespace: r.owner.GetNamespace(), Name: releaseName(r.helm.Name(), r.owner.GetName())}
}

func (r *request) chartDigest() string { return fmt.Sprintf("%.12x", r.digest) }

// digestOf identifies a revision. It does not depend on how the values were spelt.
func (r *request) digestOf(values map[string]any) string {
	var encoded []byte
	if len(values) > 0 {
		encoded, _ = json.Marshal(values) // They came from JSON.
	}
	return fmt.Sprintf("%x", sha256.Sum256(slices.Concat(r.digest, encoded)))
}
