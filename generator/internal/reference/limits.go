package reference

import (
	"strconv"
	"strings"
)

// limitsOf returns what a schema demands of a value, as Markdown.
func limitsOf(s schema) []string {
	var limits []string
	if len(s.Enum) > 0 {
		var values []string
		for _, allowed := range s.Enum {
			values = append(values, value(allowed))
		}
		limits = append(limits, "one of "+strings.Join(values, ", "))
	}
	limits = append(limits, bounds(s)...)
	limits = append(limits, size("length", s.MinLength, s.MaxLength)...)
	limits = append(limits, size("items", s.MinItems, s.MaxItems)...)
	limits = append(limits, size("keys", s.MinProperties, s.MaxProperties)...)
	if s.Format != "" {
		limits = append(limits, "format "+code(s.Format))
	}
	if s.Pattern != "" {
		limits = append(limits, "matches "+code(s.Pattern))
	}
	if s.XListType != nil && *s.XListType == "set" {
		limits = append(limits, "no duplicates")
	}
	if len(s.XListMapKeys) > 0 {
		limits = append(limits, "unique by "+code(strings.Join(s.XListMapKeys, ", ")))
	}
	for _, rule := range s.XValidations {
		limit := "rule " + code(rule.Rule)
		if rule.Message != "" {
			limit += ": " + text(rule.Message)
		}
		limits = append(limits, limit)
	}
	// controller-tools uses allOf where both a field and its type have a limit of one sort.
	for _, part := range s.AllOf {
		limits = append(limits, limitsOf(part)...)
	}
	return limits
}

func bounds(s schema) []string {
	var limits []string
	add := func(words string, number *float64) {
		if number != nil {
			limits = append(limits, words+" "+strconv.FormatFloat(*number, 'f', -1, 64))
		}
	}
	lower, upper := "at least", "at most"
	if s.ExclusiveMinimum {
		lower = "more than"
	}
	if s.ExclusiveMaximum {
		upper = "less than"
	}
	add(lower, s.Minimum)
	add(upper, s.Maximum)
	add("a multiple of", s.MultipleOf)
	return limits
}

func size(what string, least, most *int64) []string {
	var limits []string
	if least != nil {
		limits = append(limits, what+" at least "+strconv.FormatInt(*least, 10))
	}
	if most != nil {
		limits = append(limits, what+" at most "+strconv.FormatInt(*most, 10))
	}
	return limits
}
