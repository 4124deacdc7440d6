package apply_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// A part is an object that a set may have, in numbered variants.
type part struct {
	build func(name string, variant int) client.Object
	// vandalism is merge patches by which another writer changes or removes what we set.
	vandalism []string
}

func entries(variant int) []string {
	return []string{"k", strconv.Itoa(variant), "zero", "", "more", "x"}[:2+variant%3*2]
}

var parts = map[string]part{
	"settings": {
		func(name string, v int) client.Object { return configMap(name, entries(v)...) },
		[]string{`{"data":{"k":"theirs"}}`, `{"data":null}`},
	},
	"frozen": {
		func(name string, v int) client.Object { return frozen(configMap(name, entries(v)...)) },
		[]string{`{"metadata":{"labels":{"ours":"theirs"}}}`},
	},
	"password": {
		func(name string, v int) client.Object {
			s := &corev1.Secret{ObjectMeta: named(name), Data: map[string][]byte{}}
			for key, value := range pairs(entries(v)) {
				s.Data[key] = []byte(value)
			}
			return s
		},
		[]string{`{"data":{"k":"eA=="}}`, `{"data":{"k":null}}`},
	},
	"custom": {
		func(name string, v int) client.Object { return widget(name, entries(v)...) },
		[]string{`{"spec":{"size":7}}`, `{"spec":{"settings":{"k":"theirs"}}}`, `{"spec":null}`},
	},
	"server": {
		func(name string, v int) client.Object {
			return deployment(name, image(fmt.Sprint("app:", v/2)), func(d *appsv1.Deployment) {
				if app(d).Env = app(d).Env[:v%3]; v < 3 {
					d.Spec.Replicas = new(int32(v))
				}
				if v == 4 {
					d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
				}
			})
		},
		[]string{`{"spec":{"replicas":9}}`, `{"spec":{"template":{"spec":{"containers":[{"name":"app","image":"theirs"}]}}}}`},
	},
	"address": {
		func(name string, v int) client.Object {
			return edited(service(name), func(s *corev1.Service) { s.Spec.Ports[0].Port += int32(v % 2) })
		},
		[]string{`{"spec":{"selector":{"app":"theirs"}}}`, `{"spec":{"selector":{"extra":"theirs"}}}`},
	},
	"rights": {
		func(name string, v int) client.Object {
			return &rbacv1.ClusterRole{ObjectMeta: named(name), Rules: slices.Repeat(readPods, 1+v%2)}
		},
		[]string{`{"rules":null}`},
	},
}

// A round is a new desired set and other writers' edits, made while the operator runs or is down.
type round struct {
	Variants map[string]int // nil leaves the set as it is
	Edits    []edit
	Down     bool
}

type edit struct {
	Part, What string
	Choice     int
}

func anyHistory() *rapid.Generator[[]round] {
	part, variant := rapid.SampledFrom(slices.Sorted(maps.Keys(parts))), rapid.IntRange(0, 5)
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) round {
		r, what := round{Down: rapid.IntRange(0, 2).Draw(t, "down") == 1}, []string{"vandalise", "label", "copy", "delete"}
		if rapid.Bool().Draw(t, "new set") {
			r.Variants = rapid.MapOfN(part, variant, 2, len(parts)).Draw(t, "set")
		} else {
			what = append(what, "unlabel") // Nothing finds an object that loses both its label and its place in the set.
		}
		r.Edits = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) edit {
			return edit{part.Draw(t, "part"), rapid.SampledFrom(what).Draw(t, "what"), variant.Draw(t, "choice")}
		}), 1, 5).Draw(t, "edits")
		return r
	}), 8, 12)
}

// A world is what a history should have left in the cluster.
type world struct {
	*operator
	variants  map[string]int
	labelled  map[string]bool // the parts that have another writer's label
	strangers []client.Object
}

func TestAnyHistoryConverges(t *testing.T) {
	t.Parallel()
	for seed := range sized(12, 150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := &world{operator: start(t), variants: map[string]int{}, labelled: map[string]bool{}}
			everything := round{Variants: map[string]int{}}
			for name := range parts {
				everything.Variants[name] = seed % 6
			}
			for _, r := range append([]round{everything}, anyHistory().Example(seed)...) {
				t.Logf("%+v", r)
				w.play(r)
				reconciletest.Eventually(t, w.check)
				w.eventually("a pass sends nothing", func() bool {
					w.ClearRequests()
					return w.follow(w.desired()...).Err == nil && len(w.Requests(costly...)) == 0
				})
			}
			w.Converges(t, w.check)
		})
	}
}

func (w *world) object(part string) client.Object {
	obj := parts[part].build(w.namespace+"-"+part, w.variants[part])
	if w.variants[part]%2 == 0 {
		obj.SetLabels(map[string]string{"ours": "x"})
	}
	return obj
}

func (w *world) desired() (set []client.Object) {
	for _, part := range slices.Sorted(maps.Keys(w.variants)) {
		set = append(set, w.object(part))
	}
	return set
}

func (w *world) play(r round) {
	if r.Down {
		w.Stop()
	}
	for _, e := range r.Edits {
		if err := w.meddle(e); !apierrors.IsNotFound(err) {
			must(w.t, err)
		}
	}
	if r.Variants != nil {
		w.variants = r.Variants
		maps.DeleteFunc(w.labelled, func(part string, _ bool) bool {
			_, stays := w.variants[part]
			return !stays
		})
	}
	switch {
	case r.Down:
		w.setHandler(w.applying(w.desired()...))
		w.run()
	case r.Variants != nil:
		w.follow(w.desired()...)
	}
}

func (w *world) meddle(e edit) error {
	ctx, live := w.t.Context(), w.blank(w.object(e.Part))
	patch := func(patch string) error {
		return w.other.Patch(ctx, live, client.RawPatch(types.MergePatchType, []byte(patch)))
	}
	switch e.What {
	case "vandalise":
		return patch(parts[e.Part].vandalism[e.Choice%len(parts[e.Part].vandalism)])
	case "unlabel":
		return patch(`{"metadata":{"labels":{"reconciler-gen.dev/manager":null,"reconciler-gen.dev/set":null}}}`)
	case "label":
		err := patch(`{"metadata":{"labels":{"theirs":"x"}}}`)
		w.labelled[e.Part] = err == nil
		return err
	case "delete":
		delete(w.labelled, e.Part)
		return w.other.Delete(ctx, live)
	}
	if err := w.other.Get(ctx, w.key(live), live); err != nil {
		return err
	}
	stranger := parts[e.Part].build(fmt.Sprint(live.GetName(), len(w.strangers)), e.Choice)
	stranger.SetLabels(live.GetLabels())
	stranger.SetAnnotations(live.GetAnnotations())
	w.strangers = append(w.strangers, create(w.operator, stranger))
	return nil
}

func (w *world) check() error {
	var errs []error
	for _, stranger := range w.strangers {
		equal(w.t, "a stranger's object", get(w.operator, stranger).GetResourceVersion(), stranger.GetResourceVersion())
	}
	for part := range parts {
		if _, desired := w.variants[part]; desired {
			errs = append(errs, w.checkUpToDate(part))
		} else {
			errs = append(errs, reconciletest.Gone(w.t.Context(), w.other, w.blank(w.object(part))))
		}
	}
	return errors.Join(errs...)
}

// checkUpToDate has the server judge: a dry-run apply of the part, with our marks, must change nothing.
func (w *world) checkUpToDate(part string) error {
	desired, live := w.object(part), w.blank(w.object(part))
	if err := w.other.Get(w.t.Context(), w.key(live), live); err != nil {
		return err
	}
	if live.GetLabels()["reconciler-gen.dev/set"] == "" || w.labelled[part] && live.GetLabels()["theirs"] != "x" {
		return fmt.Errorf("%s lacks our label or theirs: %v", part, live.GetLabels())
	}
	desired.SetLabels(withMarks(desired.GetLabels(), live.GetLabels()))
	desired.SetAnnotations(withMarks(nil, live.GetAnnotations()))
	desired.SetOwnerReferences(live.GetOwnerReferences())
	desired.SetResourceVersion(live.GetResourceVersion())
	answer := w.blank(desired)
	if err := w.applyAs(w.options.FieldManager, desired, answer, client.DryRunAll); err != nil {
		return err
	}
	if diff := cmp.Diff(authored(w.t, live), authored(w.t, answer)); diff != "" {
		return fmt.Errorf("an apply would change %s:\n%s", part, diff)
	}
	return nil
}

func withMarks(authors, live map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, authors)
	for key, value := range live {
		if strings.HasPrefix(key, "reconciler-gen.dev/") {
			all[key] = value
		}
	}
	return all
}
