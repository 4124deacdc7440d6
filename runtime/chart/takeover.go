package chart

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/chart/internal/inherit"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/terminal"
)

// An inheritance is what a release has from Helm. It is nil for one that we installed.
type inheritance struct {
	// Revision is Helm's last.
	Revision int `json:"revision"`
	// Objects are those that Helm made, which may be adopted.
	Objects []string `json:"objects"`
	// Secrets are those in which Helm had its history.
	Secrets []string `json:"secrets,omitempty"`
}

// phases returns those in which a hook runs. To the applier a take-over is an install, but
// to the chart it is nothing at all, or an upgrade if the chart or the values are not Helm's.
func (i *inheritance) phases(declared []apply.Phase, revision int) []apply.Phase {
	if i == nil {
		return declared
	}
	var due []apply.Phase
	for _, phase := range declared {
		switch {
		case phase == apply.PreInstall || phase == apply.PostInstall:
			continue
		case phase == apply.PreUpgrade && revision > i.Revision:
			due = append(due, apply.PreInstall)
		case phase == apply.PostUpgrade && revision > i.Revision:
			due = append(due, apply.PostInstall)
		}
		due = append(due, phase)
	}
	return due
}

func (i *inheritance) adopt(objects []*unstructured.Unstructured) {
	for _, obj := range objects {
		if slices.Contains(i.Objects, idOf(obj).String()) {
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
		if err := r.inputs.Get(ctx, client.ObjectKey{Namespace: r.owner.GetNamespace(), Name: name}, live); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if live.Labels["owner"] == "helm" {
			secret := stub("Secret", live.Namespace, name)
			secret.Object["type"] = helmSecretType
			secret.SetLabels(map[string]string{"owner": "reconciler-gen"})
			secrets = append(secrets, apply.Adopt(secret))
		}
	}
	return secrets, nil
}

// firstRelease returns the release of an owner that has none stored: an empty one, or Helm's.
func (r *request) firstRelease(ctx context.Context, values map[string]any) (*release, error) {
	empty := &release{Format: releaseFormat, Owner: r.owner.GetUID()}
	if r.cluster == nil || r.installed || r.owner.GetDeletionTimestamp() != nil {
		return empty, nil
	}
	history, err := r.helmHistory(ctx)
	if err != nil || len(history) == 0 {
		return empty, err
	}
	helms, err := r.releaseToTakeOver(history[len(history)-1])
	if err != nil {
		return nil, fmt.Errorf("Helm has a release named %s: %w", r.owner.GetName(), err) //nolint:staticcheck // Helm is a name.
	}

	rel := empty
	rel.Revision, rel.Install, rel.Time = helms.Version, helms.Version == 1, helms.Info.LastDeployed.UTC().Truncate(time.Second)
	rel.Inherited = &inheritance{Revision: helms.Version}
	for _, secret := range history {
		rel.Inherited.Secrets = append(rel.Inherited.Secrets, secret.Name)
	}
	if helms.Chart.Metadata.Version == r.helm.Metadata.Version {
		rel.Digest = r.digestOf(helms.Config)
	}
	if err = r.inherit(ctx, rel, helms, helms.Config); terminal.Is(err) && rel.Digest == "" { // A newer chart may refuse Helm's values.
		err = r.inherit(ctx, rel, helms, values)
	}
	return rel, err
}

func (r *request) releaseToTakeOver(latest corev1.Secret) (*helmRelease, error) {
	if !r.options.TakeOver {
		return nil, errors.New("uninstall it, choose another name, or set chart.Options.TakeOver")
	}
	if status := latest.Labels["status"]; status != "deployed" {
		return nil, fmt.Errorf("its status is %s, and only one that is deployed can be taken over: upgrade it or roll it back first", status)
	}
	helms, err := decodeHelmRelease(latest)
	if err == nil && helms.Chart.Metadata.Name != r.helm.Name() {
		return nil, fmt.Errorf("it is of the chart %s: choose another name", helms.Chart.Metadata.Name)
	}
	return helms, err
}

// inherit renders as Helm did, and gives rel what makes the result agree with Helm's.
func (r *request) inherit(ctx context.Context, rel *release, helms *helmRelease, values map[string]any) error {
	fresh, err := r.execute(ctx, values, rel, nil)
	if err != nil {
		return err
	}
	manifests := []string{helms.Manifest}
	for _, hook := range helms.Hooks {
		manifests = append(manifests, hook.Manifest+"\n")
	}
	objects, err := parseManifests(strings.Join(manifests, "---\n"), "")
	if err != nil {
		return fmt.Errorf("in Helm's manifest, %w", err)
	}
	objects = slices.DeleteFunc(objects, neverRuns)
	fresh.place(objects)
	for _, obj := range objects {
		rel.Inherited.Objects = append(rel.Inherited.Objects, idOf(obj).String())
	}

	theirs, used := inherit.FieldsOf(objects), fresh.generator.Used
	recovered := used.Replaced(inherit.Recover(used.Strings(), inherit.FieldsOf(fresh.objects), theirs))
	other := *rel
	other.Generated, other.Time = recovered, rel.Time.AddDate(1, 1, 1).Add(time.Hour+time.Minute+time.Second)
	again, err := r.execute(ctx, values, &other, nil)
	if err != nil {
		return err
	}
	rel.Generated = maps.Clone(used)
	maps.Copy(rel.Generated, recovered)
	ours, err := r.execute(ctx, values, rel, nil)
	if err != nil {
		return err
	}
	rel.Generated = ours.generator.Used
	rel.Pins = inherit.NewPins(inherit.FieldsOf(ours.objects), inherit.FieldsOf(again.objects), theirs, rel.Digest != "")
	return nil
}
