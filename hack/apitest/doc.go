// Package apitest tries the generator on other projects' APIs and against the real
// mockgen and controller-gen. It is a module of its own to keep those out of users' module graphs.
package apitest

import (
	// The tests generate for these.
	_ "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	_ "sigs.k8s.io/gateway-api/apis/v1beta1"

	// This keeps in go.mod what generated code imports.
	_ "github.com/reconcilergen/reconciler-gen/generated/corev1mock"
	_ "github.com/reconcilergen/reconciler-gen/runtime/operator"
)
