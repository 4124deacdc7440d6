package generated

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

func bySite(o Origin, _ Use) string { return o.Site + o.Item }

// byContext is for a value in a longer text, such as a configuration file.
func byContext(reach int) func(Origin, Use) string {
	return func(o Origin, use Use) string {
		if reach >= len(use.Context) {
			return ""
		}
		return fmt.Sprint(use.Field, use.Label, use.Context[reach], o.Item)
	}
}

var number = regexp.MustCompile(`\d+`)

// series is the same for password-0 and password-1.
func (u Use) series() string { return number.ReplaceAllString(u.String()+" "+u.Label, "0") }

// byFieldWithoutNumbers follows an item of a list that has moved, if its field is named by its position.
func byFieldWithoutNumbers(o Origin, use Use) string {
	if o.Item == "" {
		return ""
	}
	return use.series() + o.Item
}

// byPosition is for an item that was edited, or a call that has come into a loop or left it.
func byPosition(_ Origin, use Use) string {
	return fmt.Sprint(use.Field, use.Label, use.Index, use.Others)
}

// mayBeEdited refuses an idle value whose field may be named by position, since its item may be long gone.
func mayBeEdited(r *record, use Use) bool {
	positional := !use.isWhole() || number.MatchString(use.Path) || endsInNumber.MatchString(use.Name)
	return len(r.takers) == 0 && (!r.Idle || r.Item == "" || !positional)
}

var endsInNumber = regexp.MustCompile(`-\d+(-[a-z]+)?$`)

// isEditOfItem tells an item that was edited from another item in the same position. Items with names
// differ if the names do. Items with no names are the same only if their list has kept its length.
func isEditOfItem(needs []*need, records []*record) func(*record, *need) bool {
	return func(r *record, n *need) bool {
		switch {
		case r.Named && n.Named:
			return r.Item == n.Item || r.Site != n.Site
		case r.Item == "" || r.Idle:
			return true
		}
		inSeries := func(use Use) bool { return use.series() == n.uses[0].series() }
		surplus := 0
		for _, other := range records {
			if !other.Idle && slices.ContainsFunc(other.Uses, inSeries) {
				surplus++
			}
		}
		for _, other := range needs {
			if slices.ContainsFunc(other.uses, inSeries) {
				surplus--
			}
		}
		return surplus == 0
	}
}

// byOnlyValueOfField is for a field whose text around the value has changed.
func byOnlyValueOfField(o Origin, use Use) string {
	if use.Others > 0 {
		return ""
	}
	return fmt.Sprint(use.Field, o.Item, derives(o.Function))
}

// byKey is for a key that has moved to another object.
func byKey(o Origin, use Use) string {
	return fmt.Sprint(use.Kind, " ", use.Path, " ", use.Label, " ", use.Context, o.Item)
}

// byObject is for a key that was renamed.
func byObject(o Origin, use Use) string {
	if !use.isWhole() {
		return ""
	}
	return fmt.Sprint(use.Object, o.Function, o.Item)
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// haveSimilarKeys holds for password and ADMIN_PASSWORD, but not for password and token.
func haveSimilarKeys(r *record, n *need) bool {
	plain := func(use Use) string {
		return notAlphanumeric.ReplaceAllString(strings.ToLower(strings.TrimPrefix(use.Path, dataPath)), "")
	}
	for _, old := range r.Uses {
		for _, use := range n.uses {
			was, is := plain(old), plain(use)
			if old.Object == use.Object && (strings.Contains(was, is) || strings.Contains(is, was)) {
				return true
			}
		}
	}
	return false
}
