package chart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An inheritance is what a release has from Helm, or from an owner that was
// restored from a backup. It is nil if the release was installed for its owner.
type inheritance struct {
	// Revision is the last before the present owner.
	Revision int `json:"revision"`
	// Objects are those that Helm made, which may be adopted.
	Objects []string `json:"objects"`
	// Secrets are those in which Helm had its history.
	Secrets []string `json:"secrets,omitempty"`
}

var atInstall = map[apply.Phase]apply.Phase{apply.PreUpgrade: apply.PreInstall, apply.PostUpgrade: apply.PostInstall}

// phases returns the phases in which a hook runs. To the applier a take-over or a restore is an install,
// but to the chart it is nothing at all, or an upgrade if the chart or the values have changed.
func (i *inheritance) phases(declared []apply.Phase, revision int) []apply.Phase {
	if i == nil {
		return declared
	}
	var due []apply.Phase
	for _, phase := range declared {
		switch phase {
		case apply.PreInstall, apply.PostInstall:
		case apply.PreUpgrade, apply.PostUpgrade:
			if revision > i.Revision {
				due = append(due, atInstall[phase], phase)
			}
		default:
			due = append(due, phase)
		}
	}
	if len(due) == 0 { // A later hook may need what this hook made at the install.
		return []apply.Phase{apply.Skip}
	}
	return due
}

// has reports whether Helm made obj.
func (i *inheritance) has(obj *unstructured.Unstructured) bool {
	return i != nil && slices.Contains(i.Objects, idOf(obj).String())
}

func (i *inheritance) adopt(objects []*unstructured.Unstructured) {
	for _, obj := range objects {
		if i.has(obj) {
			apply.Adopt(obj)
		}
	}
}

// claimHistory returns objects that adopt Helm's Secrets and change the label by which Helm finds
// them. That change wakes the owner, whose next pass leaves them out, and so the applier prunes them.
func (r *request) claimHistory(ctx context.Context, names []string) (secrets []client.Object, err error) {
	if r.installed {
		return nil, nil
	}
	for _, name := range names {
		live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
		key := client.ObjectKey{Namespace: r.owner.GetNamespace(), Name: name}
		if err := r.inputs.Get(ctx, key, live); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if live.Labels["owner"] == "helm" {
			secret := stub("Secret", live.Namespace, name)
			secret.Object["type"] = helmSecretType
			secret.SetLabels(map[string]string{"owner": "reconciler-gen"})
			// Without Disposable, a set with data would keep the Secret, as one that its renderer reads back.
			secrets = append(secrets, apply.Disposable(apply.Adopt(secret)))
		}
	}
	return secrets, nil
}

// helmsRelease returns the release that goes on from Helm's history, which is not empty.
func (r *request) helmsRelease(ctx context.Context, history []corev1.Secret, values map[string]any) (*release, error) {
	helms, err := r.releaseToTakeOver(history[len(history)-1])
	if err != nil {
		//nolint:staticcheck // Helm is a name.
		return nil, fmt.Errorf("Helm has a release named %s: %w", r.owner.GetName(), err)
	}

	rel := &release{Owner: r.owner.GetUID()}
	rel.Revision, rel.Install = helms.Version, helms.Version == 1
	rel.Time = helms.Info.LastDeployed.UTC().Truncate(time.Second)
	rel.Inherited = &inheritance{Revision: helms.Version}
	for _, secret := range history {
		rel.Inherited.Secrets = append(rel.Inherited.Secrets, secret.Name)
	}
	if helms.Chart.Metadata.Version == r.helm.Metadata.Version {
		rel.Digest = r.digestOf(helms.Config)
	}
	rel.noteRotation(r.rotation)
	err = revision{request: r, values: helms.Config, release: rel}.inherit(ctx, helms)
	if terminal.Is(err) && rel.Digest == "" { // A newer chart may refuse Helm's values.
		err = revision{request: r, values: values, release: rel}.inherit(ctx, helms)
	}
	return rel, err
}

func (r *request) releaseToTakeOver(latest corev1.Secret) (*helmRelease, error) {
	if !r.options.TakeOver {
		return nil, errors.New("uninstall it, choose another name, or set chart.Options.TakeOver")
	}
	if status := latest.Labels["status"]; status != "deployed" {
		return nil, fmt.Errorf("its status is %s, and only one that is deployed can be taken over: "+
			"upgrade it or roll it back first", status)
	}
	helms, err := decodeHelmRelease(latest)
	if err == nil && helms.Chart.Metadata.Name != r.helm.Name() {
		return nil, fmt.Errorf("it is of the chart %s: choose another name", helms.Chart.Metadata.Name)
	}
	return helms, err
}
