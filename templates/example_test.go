package templates_test

import (
	"fmt"
	"log"

	"github.com/reconcilergen/reconciler-gen/templates"
)

func ExamplePackage_Render() {
	files, err := templates.Package{
		Name:       "corev1",
		APIPath:    "k8s.io/api/core/v1",
		OutputPath: "example.com/operator/generated",
		Kinds:      []templates.Kind{"Secret"},
	}.Render()
	if err != nil {
		log.Fatal(err)
	}
	for _, file := range files {
		fmt.Println(file.Path)
	}
	// Output:
	// corev1ctrl/zz_generated.go
	// corev1mock/zz_generated.go
	// corev1ctrl/zz_generated.secret.go
	// corev1mock/zz_generated.secret.go
}

func ExamplePackage_Clashes() {
	for _, clash := range (templates.Package{Kinds: []templates.Kind{"Job", "JobDeletion"}}).Clashes() {
		fmt.Println(clash.First, "and", clash.Second, "both need", clash.Name)
	}
	// Output: Job and JobDeletion both need JobDeletionReconciler
}
