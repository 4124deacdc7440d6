package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// upgradeKeepsKeys installs the chart in older/, moves to the chart in chart/,
// and prints what became of each Secret's keys.
func upgradeKeepsKeys(ctx context.Context, p *plane) (keeps bool, err error) {
	var states []snapshot
	for _, folder := range []string{"older", "chart"} {
		objects, err := p.runChart(ctx, folder)
		if err != nil {
			return false, fmt.Errorf("%s/: %w", folder, err)
		}
		states = append(states, objects)
	}
	kept, lost := compareKeys(states[0], states[1])
	fmt.Printf("%s: %d keys stay, and %d have changed or gone\n", p.name, kept, len(lost))
	for _, key := range lost {
		fmt.Println("  " + key)
	}
	return len(lost) == 0, nil
}

func (p *plane) runChart(ctx context.Context, folder string) (snapshot, error) {
	o, err := p.startOperatorOf(ctx, folder)
	if err != nil {
		return nil, err
	}
	defer o.stop()
	if err := o.deploy(ctx, "install.json"); err != nil {
		return nil, err
	}
	return p.snapshot(ctx)
}

// compareKeys counts the keys of Secrets that after has as before had them, and names the others.
func compareKeys(before, after snapshot) (kept int, lost []string) {
	for _, object := range slices.Sorted(maps.Keys(before)) {
		for _, path := range slices.Sorted(maps.Keys(before[object])) {
			switch {
			case !strings.HasPrefix(object, "Secret ") || !strings.HasPrefix(path, ".data."):
			case before[object][path] == after[object][path]:
				kept++
			default:
				lost = append(lost, object+" "+path)
			}
		}
	}
	return kept, lost
}
