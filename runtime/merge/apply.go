package merge

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// ForApply removes from desired what a server-side apply must not send, because
// it would wipe another writer's value: a placeholder caBundle, the rules of an
// aggregated ClusterRole, and a Deployment's revision annotation.
func ForApply(desired *unstructured.Unstructured) error {
	for _, f := range For(desired.GroupVersionKind().GroupKind()).fields {
		err := f.visit(nil, desired.Object, func(s site) error {
			if f.holder == controlled || f.holder == injected && f.unset(s.desired[s.key]) {
				delete(s.desired, s.key)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
