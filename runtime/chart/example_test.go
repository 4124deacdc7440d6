package chart_test

import (
	"context"
	"fmt"
	"testing/fstest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/reconcilergen/reconciler-gen/runtime/chart"
)

func ExampleChart_Render() {
	// An operator has an embed.FS here.
	files := fstest.MapFS{
		"Chart.yaml":             {Data: []byte("{apiVersion: v2, name: greeter, version: 1.0.0}")},
		"templates/account.yaml": {Data: []byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: {{ .Release.Name }}-{{ .Values.role }}}}")},
	}
	greeter := chart.Must(chart.New(nil, files, chart.Options{}))

	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "blog"}}
	objects, err := greeter.Render(context.Background(), owner, map[string]any{"role": "reader"})
	if err != nil {
		fmt.Println(err)
	}
	for _, obj := range objects {
		fmt.Println(obj.GetObjectKind().GroupVersionKind().Kind, obj.GetNamespace(), obj.GetName())
	}
	// Output:
	// ServiceAccount shop blog-reader
	// Secret shop reconciler-gen.release.greeter.blog
}
