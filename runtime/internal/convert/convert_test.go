package convert_test

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/internal/convert"
)

var excessive = []string{
	"1e-999999999", "1E999999999", "+1.5e+0999999999", " 1e-999999999\u00a0", "\u00a01e-999999999", "1234567e8901",
	strings.Repeat("9", 1<<12), "0." + strings.Repeat("0", 1<<12) + "1Gi",
}

func quota(size string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"metadata": map[string]any{"labels": map[string]any{"commit": "1234567e8901"}},
		"spec":     map[string]any{"hard": map[string]any{"cpu": "1", "memory": size}},
	}}
}

func TestExcessiveQuantityIsRefusedWithItsPath(t *testing.T) {
	for _, size := range excessive {
		err := convert.Into(quota(size), &corev1.ResourceQuota{})
		if !errors.Is(err, convert.ErrExcessiveQuantity) || !strings.HasPrefix(err.Error(), "spec.hard.memory: ") {
			t.Errorf("%.20q: got %v", size, err)
		}
	}
}

func TestOrdinaryQuantityIsDecoded(t *testing.T) {
	for size, want := range map[string]string{"2Gi": "2Gi", "1e3": "1e3", "1e0003": "1e0003", "1e-999": "1e-9", "1E": "1E"} {
		var got corev1.ResourceQuota
		if err := convert.Into(quota(size), &got); err != nil || got.Spec.Hard.Memory().String() != want {
			t.Errorf("%s: got %s and %v, want %s", size, got.Spec.Hard.Memory(), err, want)
		}
	}
}

func TestTextThatReadsLikeAnExcessiveQuantityStaysText(t *testing.T) {
	for _, text := range append(excessive, `say "1e-999999999`) {
		var got corev1.ConfigMap
		content := map[string]any{"data": map[string]any{"k": text}, "binaryData": map[string]any{"b": "1234567e8901"}}
		if err := convert.Into(&unstructured.Unstructured{Object: content}, &got); err != nil || got.Data["k"] != text || len(got.BinaryData["b"]) != 9 {
			t.Errorf("%.20q: got %.20q and %v", text, got.Data["k"], err)
		}
	}
}
