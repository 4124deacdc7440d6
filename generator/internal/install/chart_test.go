package install_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"

	"github.com/reconcilergen/reconciler-gen/generator/internal/install"
	"github.com/reconcilergen/reconciler-gen/generator/internal/manifests"
)

const crd = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    a: '{{ fail "an annotation ran" }}'
  name: sites.web.example.com
spec:
  group: web.example.com
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        default: 9007199254740993
        description: |-
          {{ fail "a comment ran" }} {{- .Release.Name -}} {{{ }}} {{/* {{{{
          ---
            versions:
        pattern: ^a{{2}$
`

func TestTextInACRDStaysTextUnderHelm(t *testing.T) {
	files, err := install.Chart("shop", manifests.Operator{Name: "shop"}, map[string][]byte{"crd.yaml": []byte(crd)})
	if err != nil {
		t.Fatal(err)
	}
	var buffered []*archive.BufferedFile
	for name, content := range files {
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: content})
	}
	chart, err := loader.LoadFiles(buffered)
	if err != nil {
		t.Fatal(err)
	}
	values, err := util.ToRenderValues(chart, nil, common.ReleaseOptions{Name: "release", Namespace: "here"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	rendered, err := engine.Render(chart, values)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Replace(crd, "  name: sites", "    helm.sh/resource-policy: keep\n  name: sites", 1)
	if diff := cmp.Diff(want, rendered["shop/templates/crd.yaml"]); diff != "" {
		t.Errorf("Helm renders another CRD (-want +got):\n%s", diff)
	}
}
