package member_test

import (
	"testing"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/member"
)

func FuzzRecord(f *testing.F) {
	f.Add(`{"format":1,"kinds":["ConfigMap","Job.batch"],"uid":"u","hooks":{"batch/Job/a/b":{"content":"c","id":"i","state":"Failed","reason":"r"}}}`)
	f.Add(`{"format":1,"kinds":null,"hooks":null}`)
	set := member.NewSet(member.Manager{}, "", member.Owner{UID: "u"})
	f.Fuzz(func(t *testing.T, text string) {
		record, err := set.ParseRecord(text)
		if err != nil {
			return
		}
		again, err := set.ParseRecord(set.FormatRecord(record))
		if err != nil || len(again.Kinds) != len(record.Kinds) || len(again.Hooks) != len(record.Hooks) {
			t.Errorf("%+v was stored, and read as %+v, %v", record, again, err)
		}
	})
}
