package apply

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/reconcilergen/reconciler-gen/runtime/apply/internal/object"
)

// A Plan is the [Result] that a pass would have if it ran now.
type Plan Result

// Writes reports whether the pass would write to any object.
func (p Plan) Writes() bool {
	return slices.ContainsFunc(p.Objects, func(o Outcome) bool { return o.Action.writes() })
}

var verbs = map[Action]string{
	Created: "+ create", Updated: "~ update", Recreated: "! recreate", Deleted: "- delete", Released: "> release",
	Skipped: "  skip", Waiting: "  hold", Contested: "  hold", Refused: "x refuse",
}

// String lists each object that would not stay as it is, with its changed fields,
// and ends with what the pass would wait for.
func (p Plan) String() string {
	var text strings.Builder
	for _, o := range p.Objects {
		verb := verbs[o.Action]
		if object.Phase(o.Hook).Runs() && (o.Action == Created || o.Action == Recreated) {
			verb = "* run " + string(o.Hook) + " hook"
		}
		if verb == "" {
			continue
		}
		fmt.Fprintf(&text, "%s %s", verb, o.ID)
		if o.Message != "" && (o.Action == Released || !o.Action.writes()) {
			fmt.Fprintf(&text, " (%s)", o.Message)
		}
		text.WriteByte('\n')
		for _, change := range o.Changes {
			fmt.Fprintf(&text, "    %s: %s -> %s\n", change.Path, cmp.Or(change.From, "(none)"), cmp.Or(change.To, "(removed)"))
		}
	}
	if text.Len() == 0 && p.Err == nil && !p.Paused {
		text.WriteString("no changes\n")
	}
	if reason, message := Result(p).verdict(); reason != ReasonReady {
		fmt.Fprintf(&text, "then %s: %s\n", reason, message)
	}
	return text.String()
}
