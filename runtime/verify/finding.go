package verify

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/reconcilergen/reconciler-gen/runtime/verify/internal/vary"
)

// shrinkTime bounds the search for the smallest owners of one finding.
const shrinkTime = 20 * time.Second

// A bug is a sort of finding.
type bug struct{ title, remedy string }

var (
	panics   = bug{"It panics", "Handle that owner, or have the schema refuse it."}
	unstable = bug{
		"It renders differently each time",
		"Sort what comes from a map, and leave the time out. Mark a random value apply.CreateOnly, or read it back.",
	}
	ignoresField = bug{
		"It ignores a field",
		"Use the field or remove it. If it counts only beside others, add such a sample. " +
			"If it is meant, add it to Options.Inert.",
	}
	leaksSecret = bug{
		"It copies a Secret's value out of Secrets",
		"Refer to the Secret, as with secretKeyRef, or put the value into a Secret.",
	}
	rendersInvalid = bug{
		"It cannot serve an owner that the schema allows",
		"Add a validation marker or a CEL rule that refuses that owner, or render it in another way.",
	}
	ownersCollide = bug{"Two owners get in each other's way", "Put the owner's name into each name and each selector."}
	cannotChange  = bug{
		"It cannot go from one valid spec to another",
		"Keep what changes out of immutable fields and of apply.CreateOnly objects, " +
			"or have a CEL rule refuse the change.",
	}
	staysBroken = bug{
		"It does not recover from a bad spec",
		"Derive everything from the spec, and nothing from an earlier failure.",
	}
	restless = bug{
		"It does not go quiet",
		"Store a value only when it changes, and ask for an action only while it is needed.",
	}
	crashProne = bug{
		"It ends elsewhere after a crash",
		"Decide each step by what exists, and not by a note that it has begun or by what exists beside it.",
	}
	leavesBehind = bug{
		"It leaves something behind",
		"Render the object, so that it goes with its owner, or remove it in Finalize.",
	}
	losesField = bug{
		"A conversion loses a field",
		"Convert the field. If the other version lacks it, keep it in an annotation.",
	}
)

// A finding is one bug of the controller.
type finding struct {
	bug bug
	// field is the field of the owner that brings it about, or is empty if the sample shows it as it is.
	field string
	what  string
	// cause is the same for all owners that show one bug, if that can be told.
	cause  string
	owners []map[string]any
}

// longWord matches a value at its greatest length, of which a message needs only the start.
var longWord = regexp.MustCompile(`(\w{20})\w{60,}`)

func (f finding) String() string {
	var text strings.Builder
	text.WriteString(f.bug.title)
	if f.field != "" {
		fmt.Fprintf(&text, " (%s)", f.field)
	}
	fmt.Fprintf(&text, ": %s\n", longWord.ReplaceAllString(f.what, "$1..."))
	for _, owner := range f.owners {
		encoded, _ := yaml.Marshal(owner) // Decoded JSON always encodes.
		fmt.Fprintf(&text, "---\n%s", encoded)
	}
	return text.String() + "---\n" + f.bug.remedy
}

// findings keeps one finding for each cause. It is safe for concurrent use.
type findings struct {
	mu    sync.Mutex
	found []finding
	known sets.Set[identity]
}

type identity struct {
	bug          bug
	field, cause string
}

// isNew reports whether no finding of that bug has had the field or the cause of f, and notes both.
func (all *findings) isNew(f finding) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	var identities []identity
	if f.field != "" || f.cause == "" {
		identities = append(identities, identity{bug: f.bug, field: f.field})
	}
	if f.cause != "" {
		identities = append(identities, identity{bug: f.bug, cause: f.cause})
	}
	isNew := !all.known.HasAny(identities...)
	all.known = all.known.Union(sets.New(identities...))
	return isNew
}

// report adds a finding unless it is known. If shows is not nil, it first makes the finding's owners as small as
// it can. shows gets valid owners, with their defaults, and says whether they have the same bug.
func (v *verifier) report(f finding, shows func(owners []map[string]any) bool) {
	if !v.isNew(f) {
		return
	}
	deadline := time.Now().Add(shrinkTime)
	if shows != nil {
		f.owners = vary.Shrink(f.owners, func(smaller []map[string]any) bool {
			admitted := slices.Clone(smaller)
			for i, owner := range smaller {
				var err error
				admitted[i], err = v.admit(owner)
				if err != nil {
					return false
				}
			}
			return time.Now().Before(deadline) && shows(admitted)
		})
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.found = append(v.found, f)
}
