package v2alpha1

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/randfill"

	webv1 "github.com/reconcilergen/reconciler-gen/examples/website/api/v1"
)

// A client may read an object in either version and write it back, so neither direction may lose a field.
func TestWebsiteConversionLosesNothing(t *testing.T) {
	filler := randfill.NewWithSeed(1).NumElements(1, 2).Funcs(
		func(*metav1.TypeMeta, randfill.Continue) {}, // The webhook sets it.
	)
	for range 100 {
		var spoke, spokeAgain, viaSpoke Website
		var hub, hubAgain, viaHub webv1.Website
		filler.Fill(&spoke)
		filler.Fill(&hub)
		err := errors.Join(
			spoke.DeepCopy().ConvertTo(&viaHub), spokeAgain.ConvertFrom(&viaHub),
			viaSpoke.ConvertFrom(hub.DeepCopy()), viaSpoke.ConvertTo(&hubAgain),
		)
		if err != nil {
			t.Fatal(err)
		}
		if !equality.Semantic.DeepEqual(spoke, spokeAgain) {
			t.Fatalf("the hub loses data:\n%s", diff.Diff(spoke, spokeAgain))
		}
		if !equality.Semantic.DeepEqual(hub, hubAgain) {
			t.Fatalf("this version loses data:\n%s", diff.Diff(hub, hubAgain))
		}
	}
}
