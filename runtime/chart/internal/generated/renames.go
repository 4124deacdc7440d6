package generated

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// followRenames moves the uses of stored values to the objects' present names, which change with the chart's
// name. It returns the former name of each object that held a value in use.
func followRenames(needs []*need, records []*record, rendered Fields) map[Object]Object {
	exists, onRecord := sets.New[Object](), sets.New[Object]()
	for field := range rendered {
		exists.Insert(field.Object)
	}
	var gone, arrived []Field
	for _, r := range records {
		for _, use := range r.Uses {
			onRecord.Insert(use.Object)
			if !r.Idle && !exists.Has(use.Object) {
				gone = append(gone, use.Field)
			}
		}
	}
	for _, n := range needs {
		for _, use := range n.uses {
			if !onRecord.Has(use.Object) {
				arrived = append(arrived, use.Field)
			}
		}
	}

	former := map[Object]Object{}
	for _, old := range objectsOf(gone) {
		renamed, ok := closestTo(old, gone, arrived)
		if back, _ := closestTo(renamed, arrived, gone); ok && back == old {
			former[renamed] = old
			rename(records, old, renamed, exists)
		}
	}
	return former
}

func objectsOf(fields []Field) (objects []Object) {
	for _, field := range fields {
		if !slices.Contains(objects, field.Object) {
			objects = append(objects, field.Object)
		}
	}
	return objects
}

// closestTo returns the only object of others that is most like obj, which is among own.
// An object is like another if their names end alike, or else if they have a field in common.
func closestTo(obj Object, own, others []Field) (closest Object, ok bool) {
	paths := sets.New[string]()
	for _, field := range own {
		if field.Object == obj {
			paths.Insert(field.Path)
		}
	}
	best := 0
	for _, other := range others {
		score := 2 * len(commonEnd(obj.Name, other.Name))
		if paths.Has(other.Path) {
			score++
		}
		switch {
		case other.Kind != obj.Kind || score < best || score == 0:
		case score > best:
			closest, best, ok = other.Object, score, true
		case other.Object != closest:
			ok = false
		}
	}
	return closest, ok
}

// commonEnd returns the words with which both names end, with the hyphen before them.
func commonEnd(a, b string) string {
	a, b = "-"+a, "-"+b
	for at := range len(a) {
		if a[at] == '-' && strings.HasSuffix(b, a[at:]) {
			return a[at:]
		}
	}
	return ""
}

// rename also renames the objects of features that are switched off, if their names began as old's did.
func rename(records []*record, old, renamed Object, exists sets.Set[Object]) {
	end := commonEnd(old.Name, renamed.Name)
	oldStart, newStart := strings.TrimSuffix(old.Name, end)+"-", strings.TrimSuffix(renamed.Name, end)+"-"
	for _, r := range records {
		r.Uses = slices.Clone(r.Uses)
		for i, use := range r.Uses {
			rest, beginsAlike := strings.CutPrefix(use.Name, oldStart)
			switch {
			case use.Object == old:
				r.Uses[i].Object = renamed
			case r.Idle && beginsAlike && !exists.Has(use.Object) && !strings.HasPrefix(use.Name, newStart):
				r.Uses[i].Name = newStart + rest
			}
		}
	}
}
