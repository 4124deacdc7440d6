package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A comparison is one row of the table, and the differences that are not on purpose.
type comparison struct {
	cells       [7]string
	differences []string
}

func (c *comparison) differ(format string, args ...any) {
	c.differences = append(c.differences, fmt.Sprintf(format, args...))
}

func compare(ctx context.Context, program, folder string) comparison {
	ours, helms := &ourRun{}, &helmsRun{program: program}
	var ourErr, helmErr error
	var both sync.WaitGroup
	both.Go(func() { ourErr = withPlane(ctx, folder, func(p *plane) error { return ours.run(ctx, p) }) })
	both.Go(func() { helmErr = withPlane(ctx, folder, func(p *plane) error { return helms.run(ctx, p) }) })
	both.Wait()
	if errors.Join(ourErr, helmErr) != nil {
		failure := fmt.Sprintf("our error: %v; the error on Helm's control plane: %v", ourErr, helmErr)
		return comparison{differences: []string{failure}}
	}
	return judge(ours, helms)
}

func judge(ours *ourRun, helms *helmsRun) (c comparison) {
	// What differs between Helm's own two installs is made up, by the chart or by the server.
	generated := changedFields(helms.life[install].objects, helms.life[secondInstall].objects)
	var left string
	for step, name := range stepNames {
		our, their := ours.life[step], helms.life[step]
		if !slices.Equal(our.jobs, their.jobs) {
			c.differ("%s: we ran the Jobs %q, and Helm %q", name, our.jobs, their.jobs)
		}
		for _, field := range changedFields(our.objects, their.objects) {
			if !slices.Contains(generated, field) {
				c.differ("%s: %s differs", name, field)
			}
		}
		kept, hooks := c.compareObjects(name, our.objects, their.objects, step >= deletion)
		if step == deletion {
			left = fmt.Sprintf("%d kept by us, %d hooks by Helm", kept, hooks)
		}
	}

	for _, field := range changedFields(ours.life[install].objects, ours.life[upgrade].objects) {
		if strings.HasPrefix(field, "Secret ") && slices.Contains(generated, field) {
			c.differ("upgrade: we changed the generated value %s", field)
		}
	}
	if ours.writesAtRestart+ours.requestsWhenIdle > 0 {
		c.differ("the operator wrote at a restart, or sent requests when idle")
	}
	takeOver := "no change"
	before, after := helms.life[secondInstall].objects, helms.takenOver.objects
	changes := slices.Concat(changedFields(before, after), onlyIn(before, after), onlyIn(after, before))
	changes = append(changes, helms.takenOver.jobs...)
	if len(changes) > 0 || helms.stillListed {
		takeOver = "changes"
		c.differ("take-over: it changed %q, and Helm still lists the release: %t", changes, helms.stillListed)
	}
	c.cells = [...]string{
		fmt.Sprint(len(ours.life[install].objects)),
		fmt.Sprintf("%d, %d, %d",
			len(ours.life[install].jobs), len(ours.life[upgrade].jobs), len(ours.life[deletion].jobs)),
		fmt.Sprint(len(generated)), fmt.Sprint(ours.writesAtRestart), fmt.Sprint(ours.requestsWhenIdle), takeOver, left,
	}
	return c
}

// dataKinds are the kinds that we keep at a deletion.
var dataKinds = []string{"CustomResourceDefinition", "PersistentVolumeClaim", "PersistentVolume", "Namespace"}

// isKeptOnPurpose also holds for a Secret, if data that it may protect stays too.
func isKeptOnPurpose(key string, left snapshot) bool {
	for other, fields := range left {
		if slices.Contains(dataKinds, fields[".kind"]) && (other == key || left[key][".kind"] == "Secret") {
			return true
		}
	}
	return false
}

// compareObjects counts what each tool leaves at a deletion on purpose: we keep what holds data, and Helm its hooks.
func (c *comparison) compareObjects(step string, ours, helms snapshot, deleted bool) (kept, hooks int) {
	for _, key := range onlyIn(ours, helms) {
		if deleted && isKeptOnPurpose(key, ours) {
			kept++
		} else {
			c.differ("%s: only we have %s", step, key)
		}
	}
	for _, key := range onlyIn(helms, ours) {
		if deleted && helms[key][".metadata.annotations.helm.sh/hook"] != "" {
			hooks++
		} else {
			c.differ("%s: only Helm has %s", step, key)
		}
	}
	return kept, hooks
}
