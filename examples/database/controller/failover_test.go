package controller

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	dbv1 "github.com/reconcilergen/reconciler-gen/examples/database/api/v1"
	"github.com/reconcilergen/reconciler-gen/examples/database/valkey"
)

func TestElection(t *testing.T) {
	type server struct {
		valkey.State
		labelled, silent bool
	}
	var (
		silent    = server{silent: true}
		restarted = server{}
		serving   = server{State: valkey.State{IsPrimary: true}, labelled: true}
		unused    = server{State: valkey.State{IsPrimary: true}}
	)
	linkedTo := func(pod string) server { return server{State: valkey.State{Source: pod, Linked: true, Offset: 9}} }
	cutOffAt := func(offset int64) server { return server{State: valkey.State{Source: "gone", Offset: offset}} }

	for name, c := range map[string]struct {
		noted   string
		servers []server
		want    string
	}{
		"a new database":                       {"", []server{restarted, restarted}, "db-0"},
		"a status that was lost":               {"", []server{linkedTo("db-1"), unused}, "db-1"},
		"the primary has died":                 {"db-0", []server{silent, cutOffAt(5), cutOffAt(7)}, "db-2"},
		"the primary has restarted":            {"db-0", []server{restarted, cutOffAt(5)}, "db-1"},
		"only the operator is cut off":         {"db-0", []server{silent, linkedTo("db-0"), cutOffAt(7)}, "still hears"},
		"most instances are silent":            {"db-0", []server{silent, silent, cutOffAt(7)}, "only 1 of 3"},
		"all have restarted":                   {"db-1", []server{restarted, restarted}, "db-1"},
		"a new replica has no data yet":        {"db-0", []server{silent, cutOffAt(0)}, "only db-0 surely"},
		"a handover has ended":                 {"db-0", []server{linkedTo("db-1"), unused}, "db-1"},
		"a promotion lacks its label":          {"db-1", []server{silent, unused, cutOffAt(7)}, "db-1"},
		"the primary is back before its label": {"db-1", []server{serving, unused, linkedTo("db-0")}, "db-0"},
		"a replaced primary is back":           {"db-1", []server{unused, serving}, "db-1"},
		"it is back as its successor dies":     {"db-1", []server{unused, silent, cutOffAt(7)}, "db-2"},
		"it is back as its successor restarts": {"db-1", []server{unused, restarted}, "db-1"},
	} {
		db := &dbv1.Database{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Status: dbv1.DatabaseStatus{Primary: c.noted}}
		var all instances
		for n, s := range c.servers {
			i := &instance{Pod: &corev1.Pod{}, State: s.State}
			i.Name = fmt.Sprint("db-", n)
			i.server.Host = i.Name
			if s.labelled {
				i.Labels = map[string]string{primaryLabel: "true"}
			}
			if s.silent {
				i.err = errors.New("timeout")
			}
			all = append(all, i)
			db.Spec.Instances++
		}
		primary, obstacle := elect(db, all)
		switch {
		case primary != nil && primary.Name != c.want:
			t.Errorf("%s: elected %s, want %q", name, primary.Name, c.want)
		case primary == nil && (strings.HasPrefix(c.want, "db-") || !strings.Contains(obstacle, c.want)):
			t.Errorf("%s: %s, want %q", name, obstacle, c.want)
		}
	}
}
