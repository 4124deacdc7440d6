package claims_test

import (
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/claims"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	var parsed T
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &parsed); err != nil {
		t.Fatal(err)
	}
	return &parsed
}

func statefulSet(t *testing.T, size, spec string) *appsv1.StatefulSet {
	template := "{metadata: {name: data}, spec: {resources: {requests: {storage: " + size + "}}}}"
	return parse[appsv1.StatefulSet](t, "metadata: {name: db}, spec: {volumeClaimTemplates: ["+template+"], "+spec+"}")
}

// sized returns a claim for each "REQUEST/CAPACITY" in text. A claim with the capacity 0 is not bound.
// "theirs:" before it says that another writer set the request, and "kept:" that the claim is not in use.
func sized(wanted, text string) (all []*claims.Claim) {
	for i, word := range strings.Fields(text) {
		word, theirs := strings.CutPrefix(word, "theirs:")
		word, kept := strings.CutPrefix(word, "kept:")
		request, capacity, _ := strings.Cut(word, "/")
		c := &claims.Claim{Template: "data", Wanted: resource.MustParse(wanted), InUse: !kept, ResizedByUs: !theirs}
		c.Name = fmt.Sprint("c", i)
		c.Spec.Resources.Requests = corev1.ResourceList{"storage": resource.MustParse(request)}
		if capacity != "0" {
			c.Status.Phase, c.Status.Capacity = corev1.ClaimBound, corev1.ResourceList{"storage": resource.MustParse(capacity)}
		}
		all = append(all, c)
	}
	return all
}

// says checks that text has the words, or is empty if they are.
func says(t *testing.T, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) || words == "" && text != "" {
		t.Errorf("got %q, want %q", text, words)
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestClaimsAreFoundByLabelAndByName(t *testing.T) {
	for reason, test := range map[string]struct{ spec, labelled, unlabelled, found, asked string }{
		"many replicas":    {"replicas: 1000000", "0 999999", "", "0 999999", "1"},
		"a scale-down":     {"replicas: 1", "0 10 2", "", "0 (2) (10)", "1"},
		"restored by hand": {"replicas: 2", "1", "0 2", "0 1 (2)", "0 2 3"},
		"a first ordinal":  {"ordinals: {start: 5}", "4", "5", "(4) 5", "5 6"},
		"similar names":    {"", "copy 01 -1 +1 x-0", "", "", "0"},
	} {
		t.Run(reason, func(t *testing.T) {
			const prefix = "data-db-"
			claim := func(name string) *unstructured.Unstructured {
				return objecttest.Parse(t, "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: "+name+"}}")
			}
			var found, asked []string
			finder := claims.Finder{Get: func(name string) (*unstructured.Unstructured, error) {
				ordinal := strings.TrimPrefix(name, prefix)
				asked = append(asked, ordinal)
				if strings.Contains(test.unlabelled, ordinal) {
					return claim(name), nil
				}
				return nil, nil
			}}
			for ordinal := range strings.FieldsSeq(test.labelled) {
				finder.Labelled = append(finder.Labelled, claim(prefix+ordinal))
			}
			all, err := finder.Find(statefulSet(t, "1Gi", test.spec))
			for _, c := range all {
				ordinal := strings.TrimPrefix(c.Name, prefix)
				if !c.InUse {
					ordinal = "(" + ordinal + ")"
				}
				found = append(found, ordinal)
			}
			got := []string{textOf(err), strings.Join(found, " "), strings.Join(asked, " ")}
			objecttest.Equal(t, "the error, found and asked", got, []string{"", test.found, test.asked})
		})
	}
}

func TestWhatAClaimNeedsForATemplateOf2Gi(t *testing.T) {
	for claim, want := range map[string]struct {
		resized bool
		awaited string
	}{
		"1Gi/1Gi":        {true, "has yet to grow to 2Gi"},
		"kept:1Gi/1Gi":   {true, ""},
		"2Gi/1Gi":        {false, "yet to grow"},
		"2Gi/2Gi":        {false, ""},
		"3Gi/3Gi":        {false, ""},
		"1Gi/4Gi":        {false, ""},
		"2Ti/1Gi":        {true, "yet to grow"},
		"theirs:2Ti/1Gi": {false, "yet to grow"},
		"2Ti/2Gi":        {false, ""},
		"2Gi/0":          {false, ""},
		"1Gi/0":          {false, "is not bound"},
		"2Ti/0":          {false, "is not bound"},
	} {
		t.Run(claim, func(t *testing.T) {
			all := sized("2Gi", claim)
			objecttest.Equal(t, "resized", len(claims.ToResize(all)) == 1, want.resized)
			says(t, all[0].Health().Message, want.awaited)
			objecttest.Equal(t, "awaited", len(claims.Awaited(all)) == 1, want.awaited != "")
		})
	}
}

func TestSmallerTemplateIsJudgedByItsClaims(t *testing.T) {
	for reason, test := range map[string]struct{ size, claims, want string }{
		"all have the old size":    {"2Gi", "2Ti/2Ti 2Ti/2Ti", "cannot shrink: ask for at least 2Ti"},
		"the size stays":           {"2Ti", "2Ti/2Ti", ""},
		"there are none":           {"2Gi", "", ""},
		"none was delivered":       {"2Gi", "2Ti/1Gi 2Ti/1Gi", ""},
		"only one was delivered":   {"2Gi", "2Ti/2Ti 2Ti/1Gi", ""},
		"none was bound":           {"2Gi", "2Ti/0", ""},
		"none was asked to grow":   {"1Gi", "1Gi/1Gi", ""},
		"back to the capacity":     {"1Gi", "2Ti/1Gi", "ask for more than 1Gi"},
		"another writer's request": {"1Gi", "theirs:2Ti/1Gi", ""},
	} {
		t.Run(reason, func(t *testing.T) {
			old, next := statefulSet(t, "2Ti", ""), statefulSet(t, test.size, "")
			old.Status.ObservedGeneration = 1
			says(t, textOf(claims.CheckSmaller(old, next, sized(test.size, test.claims))), test.want)
		})
	}
	t.Run("the controller has yet to make them", func(t *testing.T) {
		says(t, textOf(claims.CheckSmaller(statefulSet(t, "2Ti", ""), statefulSet(t, "2Gi", ""), nil)), "at least 2Ti")
	})
}

func TestClaimsMustFitAQuotaTogether(t *testing.T) {
	const total, ofClass = "requests.storage", ".storageclass.storage.k8s.io/requests.storage"
	scoped := func(requirement string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: VolumeAttributesClass, " + requirement + "}]}"
	}
	for reason, test := range map[string]struct{ limit, hard, spec, want string }{
		"too little":             {total, "7Gi", "", "need 5Gi more of requests.storage, and the ResourceQuota q has used 3Gi of 7Gi"},
		"just enough":            {total, "8Gi", "", ""},
		"one claim's class":      {"fast" + ofClass, "4Gi", "", "need 2Gi more"},
		"another class":          {"slow" + ofClass, "1Gi", "", ""},
		"another resource":       {"requests.memory", "1Gi", "", ""},
		"a scope of pods":        {total, "1Gi", "scopes: [BestEffort]", ""},
		"any attributes class":   {total, "1Gi", "scopes: [VolumeAttributesClass]", "need 2Gi more"},
		"a named one":            {total, "1Gi", scoped("operator: In, values: [gold]"), "need 2Gi more"},
		"all but that one":       {total, "1Gi", scoped("operator: NotIn, values: [gold]"), "need 3Gi more"},
		"no attributes class":    {total, "1Gi", scoped("operator: DoesNotExist"), "need 3Gi more"},
		"one that no claim uses": {total, "1Gi", scoped("operator: In, values: [tin]"), ""},
	} {
		t.Run(reason, func(t *testing.T) {
			all := sized("3Gi", "1Gi/1Gi 1Gi/1Gi 1Gi/1Gi 9Gi/1Gi")
			all[0].Spec.StorageClassName, all[0].Spec.VolumeAttributesClassName = new("fast"), new("gold")
			all[1].Status.AllocatedResources = corev1.ResourceList{"storage": resource.MustParse("2Gi")}
			quota := parse[corev1.ResourceQuota](t, fmt.Sprintf(
				"metadata: {name: q}, spec: {%s}, status: {hard: {%s: %s}, used: {%[2]s: 3Gi}}", test.spec, test.limit, test.hard))
			says(t, textOf(claims.CheckQuota(quota, all)), test.want)
		})
	}
}
