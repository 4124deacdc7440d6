package limit

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// builtins are the functions of package template that make text.
var builtins = template.FuncMap{
	"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
	"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
}

var (
	// selectors return one of their arguments or a part of it, or a fact about it. They take no memory.
	selectors = strings.Fields(`default empty coalesce all any ternary get hasKey unset dig first mustFirst last
		mustLast typeOf typeIs typeIsLike kindOf kindIs contains hasPrefix hasSuffix`)
	// collectors build a map or a list without looking into its items, which may be the whole scope.
	collectors = strings.Fields(`dict set list tuple append mustAppend push mustPush prepend mustPrepend concat
		pick omit pluck keys values rest mustRest initial mustInitial reverse mustReverse compact mustCompact`)
)

// Funcs returns funcs and the builtins that make text, each changed so that it spends from b.
func (b *Budget) Funcs(funcs template.FuncMap) template.FuncMap {
	limited := maps.Clone(funcs)
	maps.Copy(limited, builtins)
	for name, function := range limited {
		if !slices.Contains(selectors, name) {
			limited[name] = b.wrap(name, reflect.ValueOf(function))
		}
	}
	return limited
}

// wrap keeps the function's signature, so it fails by a panic, which package template turns into an error.
func (b *Budget) wrap(name string, function reflect.Value) any {
	return reflect.MakeFunc(function.Type(), func(args []reflect.Value) []reflect.Value {
		if err := b.spendBefore(name, args); err != nil {
			panic(err)
		}
		call := function.Call
		if function.Type().IsVariadic() {
			call = function.CallSlice
		}
		results := call(args)
		if err := b.Spend(shallowSize(name, results[0])); err != nil {
			panic(err)
		}
		return results
	}).Interface()
}

func (b *Budget) spendBefore(name string, args []reflect.Value) error {
	var size Size
	for _, arg := range inspected(name, args) {
		if err := size.add(arg, 0); err != nil {
			return err
		}
	}
	plainName := strings.ToLower(strings.TrimPrefix(name, "must"))
	return b.Spend(int(min(math.Abs(growth(plainName, args, size)), math.MaxInt32)))
}

// inspected returns the arguments that a function may print, copy or compare.
func inspected(name string, args []reflect.Value) []reflect.Value {
	if name == "dict" { // It prints its keys.
		var keys []reflect.Value
		for i := 0; i < args[0].Len(); i += 2 {
			keys = append(keys, args[0].Index(i))
		}
		return keys
	}
	if slices.Contains(collectors, name) {
		return nil
	}
	return args
}

func shallowSize(name string, result reflect.Value) int {
	const bytesPerListItem = 16
	if result.Kind() == reflect.Interface {
		result = result.Elem()
	}
	switch kind := result.Kind(); {
	case name == "set":
		return bytesPerItem
	case kind == reflect.String:
		return result.Len()
	case kind == reflect.Slice:
		return result.Len() * bytesPerListItem
	case kind == reflect.Map:
		return result.Len() * bytesPerItem
	}
	return 0
}

// growth returns the most bytes that a call can take, if that may be far more than its arguments have.
func growth(name string, args []reflect.Value, size Size) float64 {
	const bytesPerNumber = 128 // So a list is refused if no loop could finish it.
	number := func(i int) float64 { return float64(args[i].Int()) }
	length := func(i int) float64 { return float64(args[i].Len()) }
	count := func(text int, part string) float64 { return float64(strings.Count(args[text].String(), part)) }
	switch name {
	case "repeat":
		return number(0) * length(1)
	case "indent", "nindent":
		return number(0) * (1 + count(1, "\n"))
	case "until":
		return number(0) * bytesPerNumber
	case "untilstep":
		return (number(1) - number(0)) / max(1, math.Abs(number(2))) * bytesPerNumber
	case "seq":
		return lengthOfSequence(args[0].Interface().([]int)) * bytesPerNumber
	case "replace":
		return count(2, args[0].String()) * length(1)
	case "regexreplaceall", "regexreplaceallliteral":
		return countMatches(args[0].String(), args[1].String())*length(2) + count(2, "$")*length(1)
	case "regexfindall", "regexsplit":
		return countMatches(args[0].String(), args[1].String()) * bytesPerItem
	case "split", "splitlist", "splitn":
		return count(len(args)-1, args[0].String()) * bytesPerItem
	case "wrapwith":
		return length(2) / max(1, number(0)) * length(1)
	case "join":
		return float64(size.Items) * length(0)
	case "printf":
		return growthOfFormat(args[0].String(), size)
	case "deepcopy":
		return float64(size.Items * bytesPerItem)
	}
	return 0
}

func lengthOfSequence(bounds []int) float64 {
	switch len(bounds) {
	case 0:
		return 0
	case 1:
		return float64(bounds[0])
	}
	return float64(bounds[len(bounds)-1]) - float64(bounds[0])
}

func countMatches(pattern, text string) (matches float64) {
	compiled, err := regexp.Compile(pattern)
	if err != nil { // The function reports it.
		return 0
	}
	compiled.ReplaceAllStringFunc(text, func(string) string {
		matches++
		return ""
	})
	return matches
}

var (
	verbFlags = regexp.MustCompile(`%[-+# \d.*\[\]]+`)
	digits    = regexp.MustCompile(`\d+`)
)

// growthOfFormat counts padding, which each item of an argument gets, and arguments that are printed again.
func growthOfFormat(format string, args Size) (bytes float64) {
	const maxWidth = 1e6 // Package fmt allows no more.
	for _, flags := range verbFlags.FindAllString(format, -1) {
		width := maxWidth * float64(strings.Count(flags, "*"))
		for _, written := range digits.FindAllString(flags, -1) {
			number, _ := strconv.ParseFloat(written, 64)
			width += number
		}
		bytes += width * float64(args.Items)
		if strings.Contains(flags, "[") {
			bytes += float64(args.Text)
		}
	}
	return bytes
}
