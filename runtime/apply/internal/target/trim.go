package target

import (
	"context"
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// Keys and certificates do not compress, and nothing looks at them while their Secret is up
// to date. So a large Secret is then held without its data. The watch brings the data of
// each new version, and that of the same version is read from the server if it is needed again.

// largeData is how many bytes of base64 are worth that request.
const largeData = 1024

// Trim drops the data of live, which is decoded from s, if it is a large Secret that a watch
// holds. It returns the snapshot that stands for that version from then on.
func (c *Cluster) Trim(of *discovery.Resource, s *Snapshot, live *unstructured.Unstructured) *Snapshot {
	if of.GroupKind() != object.Secret || dataSize(live) < largeData {
		return s
	}
	content := maps.Clone(live.Object)
	delete(content, "data")
	data, _ := json.Marshal(content) // Decoded JSON always encodes.
	trimmed := newSnapshot(c.packers.For(object.Secret), data).markedTrimmed()
	if store := c.watches.storeOf(of, s.Namespace); store != nil && trimmed.Is(s) && store.exchange(trimmed) {
		return trimmed
	}
	return s
}

func dataSize(secret *unstructured.Unstructured) (size int) {
	for _, value := range object.Map(secret.Object, "data") {
		encoded, _ := value.(string)
		size += len(encoded)
	}
	return size
}

// Whole returns s, unless that is trimmed. Then it asks the server, and returns what the
// watch would hold by now: s with its data, a later version, or nil if the set has no such object.
func (c *Cluster) Whole(ctx context.Context, of *discovery.Resource, s *Snapshot) (*Snapshot, error) {
	if !s.Trimmed() {
		return s, nil
	}
	live, err := c.Fetch(ctx, of, s.NamespacedName)
	if live == nil || err != nil || object.Label(live, wellknown.SetLabel) != s.Set() {
		return nil, err
	}
	return c.Snapshot(of, live)
}
