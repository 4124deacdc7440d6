package apply_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
	"github.com/reconcilergen/reconciler-gen/runtime/reconciletest"
)

// allocated returns how many bytes work allocates, which bounds its peak. No other test may be running.
func allocated(t *testing.T, work func()) uint64 {
	t.Helper()
	var before, after goruntime.MemStats
	goruntime.ReadMemStats(&before)
	began := time.Now()
	work()
	took := time.Since(began)
	goruntime.ReadMemStats(&after)
	t.Logf("%.1f MiB in %s", float64(after.TotalAlloc-before.TotalAlloc)/(1<<20), took)
	return after.TotalAlloc - before.TotalAlloc
}

// growsInProportion asserts that the work which prepare returns fits in 512 MiB, and takes
// about ten times the memory at ten times the size.
func growsInProportion(t *testing.T, size int, prepare func(size int) (work func())) {
	t.Helper()
	const slack = 8 << 20
	small, large := allocated(t, prepare(size)), allocated(t, prepare(10*size))
	if small > 512<<20 || large > 15*small+slack {
		t.Errorf("it allocates %d bytes, and %d at ten times the size", small, large)
	}
}

func TestManyUnknownPolicyAnnotationsAreRefusedCheaply(t *testing.T) {
	o := launch(t)
	growsInProportion(t, 4000, func(size int) func() {
		obj := untyped(t, configMap("c"))[0]
		annotations := map[string]string{}
		for i := range size {
			annotations[fmt.Sprint("reconciler-gen.dev/p", i)] = "true"
		}
		obj.SetAnnotations(annotations)
		manifest, err := json.Marshal(obj)
		must(t, err)
		return func() {
			_, err := o.unplanned(obj)
			mentions(t, err, "no such policy")
			_, err = apply.Decode(bytes.NewReader(manifest))
			mentions(t, err, "no such policy")
		}
	})
}

func TestManyObjectsOfAMissingKindAskForItOnce(t *testing.T) {
	o := launch(t)
	growsInProportion(t, 1000, func(size int) func() {
		var objects []client.Object
		for i := range size {
			objects = append(objects, custom(o.group(), "Gadget", fmt.Sprint("g", i)))
		}
		return func() {
			_, err := o.unplanned(objects...)
			mentions(t, err, "apply.Optional")
			if sent := o.Requests(costly...); len(sent) > 2 {
				t.Errorf("it sent %d requests", len(sent))
			}
		}
	})
}

func TestMoreHooksThanTheRecordHoldsAreRefusedBeforeAnyWrite(t *testing.T) {
	o := launch(t)
	growsInProportion(t, 2000, func(size int) func() {
		var objects []client.Object
		for i := range size {
			objects = append(objects, apply.Hook(apply.PreSync, configMap(fmt.Sprint("h", i))))
		}
		return func() {
			_, err := o.unplanned(objects...)
			mentions(t, err, "do not fit")
			equal(t, "writes", len(o.Requests(reconciletest.Write)), 0)
		}
	})
}

func TestManifestOfVeryManyValuesIsRefusedCheaply(t *testing.T) {
	const widget = `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":`
	for name, form := range map[string]struct{ head, item, tail string }{
		"JSON":         {widget + "[", "1,", "1]}"},
		"YAML":         {"# YAML\n" + widget + "[", "1,", "1]}"},
		"a YAML block": {"spec:\n", "- 1\n", ""},
		"keys only":    {"spec: {", "a,", "}"},
	} {
		t.Run(name, func(t *testing.T) {
			manifest := form.head + strings.Repeat(form.item, 8<<20/len(form.item)) + form.tail
			spent := allocated(t, func() {
				_, err := apply.Decode(strings.NewReader(manifest))
				mentions(t, err, "limit")
			})
			if spent > 512<<20 {
				t.Errorf("it allocates %d bytes", spent)
			}
		})
	}
}

func TestManifestsOfVeryManyValuesInAllAreRefused(t *testing.T) {
	document := `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"w"},"spec":[` + strings.Repeat(`{},`, 1000) + "1]}\n---\n"
	_, err := apply.Decode(strings.NewReader(strings.Repeat(document, 8<<20/len(document))))
	mentions(t, err, "limit of 5000000 values")
}

func TestPolicyThatIsSetAgainDoesNotGrow(t *testing.T) {
	obj := deployment("web")
	mark := func() map[string]string {
		return maps.Clone(apply.Wave(1, apply.Wave(2, apply.Ignore(apply.Ignore(obj, "spec.replicas"), "spec.paused"))).Annotations)
	}
	first := mark()
	for range 100 {
		mark()
	}
	equal(t, "annotations", mark(), first)
}
