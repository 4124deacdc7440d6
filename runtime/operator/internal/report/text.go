package report

import (
	"fmt"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/apply"
)

// String returns the report for people: a diff for each owner, the workloads whose pods would restart, and a summary.
func (r Report) String() string {
	var text, restarts strings.Builder
	for _, owner := range r.Owners {
		fmt.Fprintf(&text, "%s\n", apply.ID(owner.Reference))
		for line := range strings.Lines(owner.details()) {
			text.WriteString("  " + line)
		}
		text.WriteByte('\n')
		for _, workload := range owner.restarts() {
			fmt.Fprintf(&restarts, "  %s\n", apply.ID(workload.Reference))
		}
	}
	if restarts.Len() > 0 {
		fmt.Fprintf(&text, "Pods would restart in:\n%s\n", &restarts)
	}
	s := r.Summary
	fmt.Fprintf(&text, "%s: %d to change, %d unchanged, %d waiting, ",
		count(s.Owners, "owner"), s.Changed, s.Unchanged, s.Waiting)
	if s.Paused > 0 {
		fmt.Fprintf(&text, "%d paused, ", s.Paused)
	}
	fmt.Fprintf(&text, "%d failed. Pods would restart in %s.", s.Failed, count(s.Restarts, "workload"))
	if s.Queued > 0 {
		fmt.Fprintf(&text, " %s would be queued.", count(s.Queued, "owner"))
	}
	return text.String() + "\n"
}

func (o Owner) details() string {
	var text strings.Builder
	if o.unplanned != "" {
		text.WriteString(o.unplanned + "\n")
	}
	if o.plan != nil && (len(o.Objects) > 0 || o.plan.Err != nil) {
		text.WriteString(o.plan.String())
	}
	for _, step := range o.Actions {
		fmt.Fprintf(&text, "* %s\n", step)
	}
	if o.Stop != nil {
		fmt.Fprintf(&text, "then %s: %s\n", o.Stop.Reason, o.Stop.Message)
	}
	return text.String()
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
