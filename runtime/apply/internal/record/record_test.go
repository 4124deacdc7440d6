package record_test

import (
	"errors"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/ownership"
	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/record"
)

var set = ownership.NewSet(ownership.Manager{}, "", ownership.Owner{UID: "u"})

func TestAllButTheKindsBelongsToOneOwner(t *testing.T) {
	const text = `{"format":1,"kinds":["ConfigMap","Job.batch"],"uid":"u","hooks":{"batch/Job/a/b":{"content":"c","id":"i","state":"Failed","reason":"r"}},` +
		`"recreating":{"apps/Deployment/a/b":{"labels":{"k":"v"},"fields":{"spec.replicas":3}}},"queued":["apps/Deployment/a/c"]}`
	for uid, want := range map[types.UID]string{"u": text, "a copy": `{"format":1,"kinds":["ConfigMap","Job.batch"]}`} {
		read, err := record.Parse(ownership.NewSet(ownership.Manager{}, "", ownership.Owner{UID: uid}), text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := read.Format(uid); got != want || err != nil {
			t.Errorf("for %s: got %s, %v; want %s", uid, got, err, want)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(`{"format":1,"kinds":["ConfigMap","Job.batch"],"uid":"u","hooks":{"batch/Job/a/b":{"content":"c","id":"i","state":"Failed","reason":"r"}}}`)
	f.Add(`{"format":1,"kinds":null,"hooks":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		read, err := record.Parse(set, text)
		if err != nil {
			return
		}
		stored, formatErr := read.Format(set.Owner.UID)
		again, err := record.Parse(set, stored)
		if err := errors.Join(formatErr, err); err != nil || len(again.Kinds) != len(read.Kinds) || !maps.Equal(again.Runs, read.Runs) {
			t.Errorf("%+v was stored, and read as %+v, %v", read, again, err)
		}
	})
}
