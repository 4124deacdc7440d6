package target

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/objecttest"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/discovery"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/pack"
	"github.com/reconcilergen/reconciler-gen/runtime/internal/wellknown"
)

// A storeScript plays steps such as "watch a 5" on a store: what happens, to which object, at which resourceVersion.
type storeScript struct {
	reflected
	packer *pack.Packer
}

func (s storeScript) item(name, version string) *watchItem {
	data := fmt.Appendf(nil, `{"metadata":{"name":%q,"uid":"u","resourceVersion":%q,"labels":{%q:"set"}}}`, name, version, wellknown.SetLabel)
	return listWatcher{packer: s.packer}.item(data)
}

func (s storeScript) play(step string) error {
	switch words := strings.Fields(step); words[0] {
	case "watch":
		return s.Update(s.item(words[1], words[2]))
	case "watch-delete":
		return s.Delete(s.item(words[1], words[2]))
	case "write":
		s.put(s.item(words[1], words[2]).snapshot)
	case "delete":
		s.hide(types.NamespacedName{Name: words[1]}, words[2])
	case "begin":
		s.beginList()
	case "list": // Its resourceVersion, and then its objects.
		var items []any
		for pair := range slices.Chunk(words[2:], 2) {
			items = append(items, s.item(pair[0], pair[1]))
		}
		return s.Replace(items, words[1])
	}
	return nil
}

func TestStoreHoldsTheNewestThatIsKnown(t *testing.T) {
	for reason, test := range map[string]struct{ steps, want string }{
		"a watch that lags our write":           {"write a 30; watch a 25", "a 30"},
		"a watch that overtakes our write":      {"watch a 35; write a 30", "a 35"},
		"an answer about what has since gone":   {"watch b 30; watch-delete b 31; write b 30", "a 10"},
		"a watch that lags our delete":          {"write a 30; delete a 30; watch a 25; watch a 30", ""},
		"a successor of what we deleted":        {"delete a 10; watch-delete a 30; watch a 31", "a 31"},
		"a late delete of a predecessor":        {"delete a 10; write a 31; watch-delete a 30", "a 31"},
		"our delete of a predecessor":           {"watch a 31; delete a 10", "a 31"},
		"a list after a restore":                {"write b 30; begin; list 8 a 5", "a 5"},
		"a restore brings back what we deleted": {"delete a 10; begin; list 8 a 5", "a 5"},
		"a write during a list":                 {"begin; write a 30; write b 31; list 25 a 10", "a 30 b 31"},
		"a delete during a list":                {"begin; delete a 10; list 25 a 10", ""},
	} {
		t.Run(reason, func(t *testing.T) {
			s := storeScript{reflected{newStore(&discovery.Resource{}, func(Change) {})}, new(pack.Packers).For(object.ConfigMap)}
			for step := range strings.SplitSeq("begin; list 20 a 10; "+test.steps, ";") {
				if err := s.play(step); err != nil {
					t.Fatal(err)
				}
			}
			objects, _, _ := s.labelled("set")
			var got []string
			for _, obj := range objects {
				got = append(got, obj.Name+" "+obj.Version)
			}
			objecttest.Equal(t, "objects", strings.Join(slices.Sorted(slices.Values(got)), " "), test.want)
			objecttest.Equal(t, "the number of all objects", len(s.All()), len(objects))
		})
	}
}
