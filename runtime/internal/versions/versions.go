// Package versions orders the resourceVersions of one resource.
//
// Kubernetes' own storage numbers them. An aggregated API need not, and then
// their order is unknown.
package versions

import "k8s.io/apimachinery/pkg/util/resourceversion"

// Older reports whether a is known to precede b.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}

// MayFollow reports whether a differs from b and is not known to precede it.
func MayFollow(a, b string) bool { return a != b && !Older(a, b) }
