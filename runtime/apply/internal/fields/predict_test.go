package fields_test

import (
	"flag"
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/fields"
)

var long = flag.Bool("long", false, "try many more histories")

type (
	generator = *rapid.Generator[any]
	shape     map[string]generator
)

var text = rapid.SampledFrom([]any{"x", "y"})

// someOf draws an object that has at least one of the fields.
func someOf(fields shape) generator {
	names := rapid.SampledFrom(slices.Sorted(maps.Keys(fields)))
	return rapid.Custom(func(t *rapid.T) any {
		drawn := map[string]any{}
		for _, name := range rapid.SliceOfNDistinct(names, 1, len(fields), rapid.ID).Draw(t, "fields") {
			drawn[name] = fields[name].Draw(t, name)
		}
		return drawn
	})
}

func someNames() *rapid.Generator[[]any] {
	return rapid.SliceOfNDistinct(rapid.SampledFrom([]any{"a", "b", "c", "d"}), 1, 3, rapid.ID)
}

// byName draws a list whose items have names, and some of the fields.
func byName(fields shape) generator {
	return rapid.Custom(func(t *rapid.T) any {
		var items []any
		for _, name := range someNames().Draw(t, "names") {
			item := someOf(fields).Draw(t, "item").(map[string]any)
			item["name"] = name
			items = append(items, item)
		}
		return items
	})
}

// anyDeployment has each sort of value that a schema knows: structs, granular and atomic maps,
// keyed and atomic lists, and a set. It need not be valid, since only the merge is tested.
func anyDeployment() *rapid.Generator[*unstructured.Unstructured] {
	someKeys := someOf(shape{"k": text, "l": text, "m": text})
	container := shape{
		"image": text,
		"args":  someNames().AsAny(),
		"env":   byName(shape{"value": text}),
	}
	pod := someOf(shape{
		"containers":      byName(container),
		"nodeSelector":    someKeys,
		"securityContext": someOf(shape{"seLinuxOptions": someOf(shape{"user": text, "role": text})}),
	})
	metadata := someOf(shape{"labels": someKeys, "finalizers": someNames().AsAny()})
	spec := someOf(shape{
		"selector": someOf(shape{"matchLabels": someKeys}),
		"template": someOf(shape{"metadata": metadata, "spec": pod}),
	})
	return rapid.Custom(func(t *rapid.T) *unstructured.Unstructured {
		obj := &unstructured.Unstructured{Object: map[string]any{"spec": spec.Draw(t, "spec")}}
		obj.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
		return obj
	})
}

type write struct {
	Manager string
	Applies bool
	Body    *unstructured.Unstructured
}

var writers = []write{{Manager: "op", Applies: true}, {Manager: "peer", Applies: true}, {Manager: "editor"}}

// withoutEmpty removes nulls, and the objects that hold nothing else. The server leaves
// a null where an apply has removed every field, and a prediction leaves the field out.
func withoutEmpty(value any) any {
	fields, ok := value.(map[string]any)
	if !ok {
		return value
	}
	for name, field := range fields {
		fields[name] = withoutEmpty(field)
	}
	maps.DeleteFunc(fields, func(_ string, field any) bool { return field == nil })
	if len(fields) == 0 {
		return nil
	}
	return fields
}

func anyHistory() *rapid.Generator[[]write] {
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) write {
		w := rapid.SampledFrom(writers).Draw(t, "writer")
		w.Body = anyDeployment().Draw(t, "body")
		return w
	}), 2, 6)
}

// The field manager of apimachinery is the API server's own code around structured-merge-diff.
func TestPredictionIsWhatStructuredMergeDiffDoes(t *testing.T) {
	seeds := 1000
	if *long {
		seeds = 30_000
	}
	schema := applyconfigurations.NewTypeConverter(scheme.Scheme)
	histories := anyHistory()
	for seed := range seeds {
		server := managedfieldstest.NewTestFieldManager(schema, appsv1.SchemeGroupVersion.WithKind("Deployment"))
		for step, w := range histories.Example(seed) {
			live := server.Live().(*unstructured.Unstructured)
			if !w.Applies {
				if err := server.Update(w.Body, w.Manager); err != nil {
					t.Fatal(err)
				}
				continue
			}
			predicted := fields.Predict(live, w.Body, w.Manager).Object
			if err := server.Apply(w.Body, w.Manager, true); err != nil {
				t.Fatal(err)
			}
			merged := server.Live().(*unstructured.Unstructured)
			if diff := cmp.Diff(withoutEmpty(merged.Object["spec"]), withoutEmpty(predicted.Object["spec"])); diff != "" {
				t.Fatalf("seed %d, step %d: %s applies %v\nto %v\n(-merged +predicted):\n%s",
					seed, step, w.Manager, w.Body.Object["spec"], live.Object, diff)
			}
		}
	}
}
