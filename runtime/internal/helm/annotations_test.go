package helm_test

import (
	"slices"
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/helm"
)

func TestWhatHelmPassesOverComesWithAnError(t *testing.T) {
	for _, test := range []struct {
		read  func(string) ([]string, error)
		value string
		want  []string
		fails bool
	}{
		{helm.Phases, " Pre-Install,\n post-delete", []string{"PreInstall", "PostDelete"}, false},
		{helm.Phases, "crd-install", nil, false},
		{helm.Phases, "pre-install,pre-instal", nil, true},
		{helm.Phases, "pre-install post-install", nil, true},
		{helm.DeletePolicies, "Hook-Failed, hook-succeeded", []string{"hookfailed", "hooksucceeded"}, false},
		{helm.DeletePolicies, "hook-finished,hook-failed", []string{"hookfailed"}, true},
	} {
		if got, err := test.read(test.value); !slices.Equal(got, test.want) || (err != nil) != test.fails {
			t.Errorf("%q gives %q and the error %v, want %q", test.value, got, err, test.want)
		}
	}
	if weight, err := helm.Weight("soon"); weight != 0 || err == nil {
		t.Errorf("a weight that is no number gives %d and the error %v", weight, err)
	}
}
