// Package apitest tries the generator on other projects' APIs and against the real
// mockgen. It is a module of its own to keep those out of users' module graphs.
package apitest

// These keep in go.mod what the tests generate for, and what that code imports.
import (
	_ "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	_ "sigs.k8s.io/gateway-api/apis/v1beta1"

	_ "github.com/reconcilergen/reconciler-gen/generated/corev1mock"
)
